package specfile

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/berth/berth/volume"
)

const badSize = `is not a size: write one such as "10GiB", "500MB" or a whole number of bytes, below 8EiB`

// groupedDigits matches a size whose commas can only separate thousands.
var groupedDigits = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+([^\d,][^,]*)?$`)

// ParseSize reads a size as the files spell one, such as "10GiB", "500MB" or "4096". An empty one is 0.
func ParseSize(text string) (bytes int64, err error) {
	bytes, problem := parseSize(value{shape: word, text: text})
	if problem != "" {
		return 0, volume.FieldErrors{{Problem: problem}}.Err()
	}
	return bytes, nil
}

// parseSize returns a number of bytes, which is 0 for an empty value, or else what is wrong.
func parseSize(v value) (bytes int64, problem string) {
	text := strings.TrimSpace(v.text)
	switch {
	case text == "":
		return 0, ""
	case v.shape == number:
		return parseBareSize(text)
	case strings.Contains(text, ",") && !groupedDigits.MatchString(text):
		// go-humanize drops commas, and would read 1,5GiB as 15GiB.
		return 0, `has a comma that does not separate thousands: write a fraction as "1.5GiB"`
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return 0, badSize
	}
	return int64(size), ""
}

// parseBareSize reads the forms of a number that HCL and JSON have and go-humanize lacks, such as 1e9.
func parseBareSize(text string) (bytes int64, problem string) {
	if size, err := strconv.ParseInt(text, 0, 64); err == nil {
		return size, ""
	}
	size, err := strconv.ParseFloat(text, 64)
	if err != nil || size != math.Trunc(size) || math.Abs(size) >= math.MaxInt64 {
		return 0, badSize
	}
	return int64(size), ""
}
