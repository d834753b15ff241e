package volume

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/berth/berth/internal/check"
)

func regexpTest(right string) (test, error) {
	if patternSize(right) > check.MaxPattern {
		return nil, fmt.Errorf("is a pattern longer than %d bytes, with its repeats written out", check.MaxPattern)
	}
	pattern, err := regexp.Compile(right)
	if err != nil {
		return nil, fmt.Errorf("is a bad pattern: %.200s", err.Error())
	}
	return pattern.MatchString, nil
}

// patternSize is about what compiling and matching cost, on every replica. Only a counted repeat
// makes that more than the length.
func patternSize(pattern string) int {
	if len(pattern) <= check.MaxPattern && strings.Contains(pattern, "{") {
		if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
			return writtenOut(parsed)
		}
	}
	return len(pattern)
}

// writtenOut cannot overflow: the parser refuses repeats that multiply to over 1,000.
func writtenOut(pattern *syntax.Regexp) int {
	size := 0
	if pattern.Op == syntax.OpLiteral {
		size = len(pattern.Rune)
	}
	for _, part := range pattern.Sub {
		size += writtenOut(part)
	}
	return max(size, 1) * max(pattern.Min, pattern.Max, 1)
}
