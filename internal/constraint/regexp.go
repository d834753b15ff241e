package constraint

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/check"
)

// The prices of a pattern. Those of parsing cover both parses: one to measure, and one to compile.
const (
	stepsPerPattern      = 300
	stepsToParseByte     = 100
	stepsPerUnicodeClass = 10_000 // \pL has hundreds of ranges, which are copied and sorted
	stepsToMergeClasses  = 1_000  // and sorted again at each | around them
	stepsToFoldCharacter = 5      // under (?i), the parser visits every character of a range
	stepsPerInstruction  = 40
)

var errLongPattern = fmt.Errorf("is a pattern longer than %d bytes, with its repeats written out", check.MaxPattern)

// regexpTest pays in two stages, since only the parsed pattern tells what compiling will cost.
func regexpTest(pattern string, account *meter) (test, error) {
	if len(pattern) > check.MaxPattern {
		return test{}, errLongPattern
	}
	if !account.pay(priceOfParsing(pattern)) {
		return test{}, errOverBudget
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return test{}, badPattern(err)
	}
	if writtenOut(parsed) > check.MaxPattern {
		return test{}, errLongPattern
	}
	// The matcher may keep a thread for each instruction, and each thread has room for every group.
	size := instructions(parsed) + 2
	if !account.pay(size * (stepsPerInstruction + steps(parsed.MaxCap()))) {
		return test{}, errOverBudget
	}
	program, err := compileCompactly(pattern)
	if err != nil {
		return test{}, badPattern(err)
	}
	return test{passes: program.MatchString, base: size, perByte: size}, nil
}

func badPattern(err error) error { return fmt.Errorf("is a bad pattern: %.200s", err.Error()) }

// compileCompactly compiles a pattern that parses. Package regexp builds a one-pass table for a
// program that begins with ^, and copies a class into it for every instruction: megabytes for
// ^\pL{900}$. An empty group in front changes no match, and keeps the table from being built.
func compileCompactly(pattern string) (*regexp.Regexp, error) {
	program, err := regexp.Compile("()" + pattern)
	if err != nil {
		return regexp.Compile(pattern) // it was nested to the parser's very limit
	}
	return program, nil
}

// foldsCase matches every pattern that turns the flag i on, and a few that do not.
var foldsCase = regexp.MustCompile(`\(\?[msU]*i`)

// priceOfParsing works from the text alone, and errs on the high side.
func priceOfParsing(pattern string) steps {
	price := stepsPerPattern + stepsToParseByte*steps(len(pattern))
	classes := steps(strings.Count(pattern, `\p`) + strings.Count(pattern, `\P`))
	price += classes * (stepsPerUnicodeClass + stepsToMergeClasses*steps(strings.Count(pattern, "|")))
	if strings.Contains(pattern, "|") {
		price += priceOfFactoring(pattern)
	}
	if foldsCase.MatchString(pattern) {
		price += stepsToFoldCharacter * charactersInRanges(pattern)
	}
	return price
}

// priceOfFactoring covers taking the common beginning out of branches. The parser takes one class
// or one run of plain text at a time, and goes over the rest after each.
func priceOfFactoring(pattern string) steps {
	var pieces steps
	for _, character := range pattern {
		if strings.ContainsRune(`.[\{(|`, character) {
			pieces++
		}
	}
	return pieces * steps(len(pattern)) / 2
}

// charactersInRanges takes every hyphen for a range, and counts the characters in it that the parser
// would fold. No character before 'A' or past the Adlam script has another case.
func charactersInRanges(pattern string) steps {
	const lastWithCase = 0x1E943
	var count steps
	for i := range len(pattern) {
		if pattern[i] != '-' {
			continue
		}
		low, _ := utf8.DecodeLastRuneInString(pattern[:i])
		if low < utf8.RuneSelf {
			low = 'A' // it may be the end of an escape
		}
		high := min(endOfRange(pattern[i+1:]), lastWithCase)
		count += steps(max(high-low+1, 0))
	}
	return count
}

// endOfRange returns the character that text begins with, or a later one.
func endOfRange(text string) rune {
	const largestShortEscape = 0o777
	if rest, isLongEscape := strings.CutPrefix(text, `\x{`); isLongEscape {
		digits, _, _ := strings.Cut(rest, "}")
		character, err := strconv.ParseInt(digits, 16, 32)
		if err != nil {
			return utf8.MaxRune
		}
		return max(rune(character), 0)
	}
	if strings.HasPrefix(text, `\`) {
		return largestShortEscape
	}
	character, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return 0
	}
	return character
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

// instructions returns at least the length of a pattern's program. Unlike writtenOut, it counts
// groups and branches too.
func instructions(pattern *syntax.Regexp) steps {
	var inside steps
	for _, part := range pattern.Sub {
		inside += instructions(part)
	}
	switch pattern.Op {
	case syntax.OpLiteral:
		return steps(len(pattern.Rune))
	case syntax.OpConcat:
		return inside
	case syntax.OpAlternate:
		return inside + steps(len(pattern.Sub))
	case syntax.OpCapture, syntax.OpStar:
		return inside + 2
	case syntax.OpRepeat:
		copies := steps(max(pattern.Min, pattern.Max, 1))
		optional := copies - steps(pattern.Min)
		return copies*inside + optional + 1
	default:
		return inside + 1
	}
}
