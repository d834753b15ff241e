package specfile

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/token"
)

const (
	badHCL      = `is not valid HCL: expected key = value or key { ... }, and commas between a list's items`
	needsQuotes = "has a value that needs double quotes"

	// maxHeredocs keeps reading quick: the scanner compiles a regular expression for each.
	maxHeredocs = 4096
)

// parseHCL never passes on the parser's message, which can quote the source.
func parseHCL(text []byte, root place) (value, *problem) {
	whole, bad := screen(text, root, math.MaxInt)
	if bad != nil {
		return value{}, bad
	}
	file, err := parser.Parse(text)
	if err != nil {
		var where *parser.PosError
		if !errors.As(err, &where) {
			where = &parser.PosError{}
		}
		before, _ := screen(text, root, where.Pos.Offset)
		return value{}, &problem{before.at, badHCL}
	}
	return fromHCL(file.Node, 1, whole.named), nil
}

// tokens yields all but the comments, up to and including the end of the file, each with what is
// wrong with it. It stops after one that is wrong. The scanner's messages are constants.
func tokens(text []byte) iter.Seq2[token.Token, string] {
	return func(yield func(token.Token, string) bool) {
		source := scanner.New(text)
		for tok := (token.Token{}); ; {
			var fault string
			tok, fault = scan(source, tok.Pos)
			if tok.Type == token.COMMENT && fault == "" {
				continue
			}
			if !yield(tok, fault) || fault != "" || tok.Type == token.EOF {
				return
			}
		}
	}
}

// scan returns the next token. If there is no fault, the token's Value method does not panic for a
// string or a heredoc.
func scan(source *scanner.Scanner, last token.Pos) (tok token.Token, fault string) {
	defer func() {
		if recover() != nil {
			fault = "is not valid HCL: malformed string"
		}
	}()
	tok.Pos = last
	source.Error = func(_ token.Pos, message string) {
		if message == "illegal char" {
			message = "unexpected character; strings take straight double quotes, and keys take ="
		}
		if fault == "" {
			fault = "is not valid HCL: " + message
		}
	}
	if tok = source.Scan(); fault != "" {
		return tok, fault
	}
	switch tok.Type {
	case token.STRING, token.HEREDOC:
		tok.Value()
	case token.FLOAT: // the scanner takes 10EB for one
		if _, err := strconv.ParseFloat(tok.Text, 64); err != nil {
			fault = needsQuotes
		}
	}
	return tok, fault
}

func opensWithBrace(text []byte) bool {
	for tok := range tokens(text) {
		return tok.Type == token.LBRACE
	}
	return false
}

// screen finds what the parser must not be given: it recurses without limit, and silently drops a
// key with no value at the end of a file or before a spare brace. If it finds nothing before an
// offset, it returns the cursor there.
func screen(text []byte, root place, until int) (cursor, *problem) {
	c := cursor{at: root, open: []bracket{{root, token.EOF}}, named: map[int]bool{}}
	for tok, fault := range tokens(text) {
		if c.key.Type == token.ILLEGAL {
			c.at.line = max(tok.Pos.Line, 1)
		}
		if tok.Pos.Offset >= until {
			break
		}
		if fault != "" {
			return c, &problem{c.at, fault}
		}
		if bad := c.check(tok); bad != nil {
			return c, bad
		}
		c.pass(tok)
	}
	return c, nil
}

// cursor follows the keys and brackets in a file's tokens.
type cursor struct {
	at         place
	open       []bracket   // the file itself comes first
	key        token.Token // the first word of an item, until its = or {
	last       token.Token
	heredocs   int
	secretLine int          // the last line that had part of a secret, or 0
	named      map[int]bool // the offsets of the words that are surely keys, which errors may name
}

type bracket struct {
	place
	closer token.Type
}

var closers = map[token.Type]token.Type{token.LBRACE: token.RBRACE, token.LBRACK: token.RBRACK}

func (c *cursor) check(tok token.Token) *problem {
	inside, assigned := c.open[len(c.open)-1], c.last.Type == token.ASSIGN
	_, opens := closers[tok.Type]
	switch {
	case assigned && tok.Type == token.IDENT && tok.Pos.Line == c.last.Pos.Line, runsOn(c.last, tok):
		return &problem{c.at, needsQuotes}
	case assigned && !opens && !tok.Type.IsLiteral():
		return &problem{c.at.on(c.last.Pos.Line), "has no value"}
	case tok.Type == token.EOF && len(c.open) > 1:
		return &problem{inside.place, "is never closed"}
	case (tok.Type == token.RBRACE || tok.Type == token.RBRACK) && tok.Type != inside.closer:
		return &problem{inside.on(tok.Pos.Line), "has a " + tok.Text + " that closes nothing"}
	case opens && len(c.open) > maxDepth:
		return &problem{c.open[1].on(tok.Pos.Line), tooDeep}
	case c.heredocs > maxHeredocs:
		return &problem{c.at, fmt.Sprintf("the file has more than %d heredocs", maxHeredocs)}
	}
	return nil
}

func (c *cursor) pass(tok token.Token) {
	inside := c.open[len(c.open)-1]
	switch tok.Type {
	case token.IDENT, token.STRING:
		if c.key.Type == token.ILLEGAL && c.last.Type != token.ASSIGN && inside.closer != token.RBRACK {
			// Until an = or { follows, a word may be a stray value, unless it is bare, begins a line
			// and comes before any secret.
			c.key, c.at = tok, inside.on(tok.Pos.Line)
			if tok.Type == token.IDENT && tok.Pos.Line > c.last.Pos.Line && c.secretLine == 0 {
				c.name(inside)
			}
		}
	case token.ASSIGN, token.LBRACE:
		if c.key.Type == token.ILLEGAL {
			break
		}
		// The = or { may belong to a later word, and a slipped quote can end a secret in mid-line.
		if c.last.Pos == c.key.Pos && c.key.Pos.Line != c.secretLine {
			c.name(inside)
		} else {
			c.at.secret = true
		}
		c.key = token.Token{}
	case token.HEREDOC:
		c.heredocs++
	case inside.closer:
		c.at, c.open = inside.on(c.at.line), c.open[:len(c.open)-1]
	}
	if closer, opens := closers[tok.Type]; opens {
		c.open = append(c.open, bracket{c.at, closer})
	}
	if c.at.secret {
		c.secretLine = tok.Pos.Line
	}
	c.last = tok
}

// name takes the item's first word for a key.
func (c *cursor) name(inside bracket) {
	c.at, c.named[c.key.Pos.Offset] = inside.child(literal(c.key), positionOf(c.key)), true
}

func positionOf(tok token.Token) position { return position{tok.Pos.Line, tok.Pos.Column} }

// runsOn reports whether a number goes straight on into more text, as in 10GiB or 1.2.3.
func runsOn(last, tok token.Token) bool {
	return (last.Type == token.NUMBER || last.Type == token.FLOAT) && tok.Pos.Offset == last.Pos.Offset+len(last.Text) &&
		(tok.Type.IsIdentifier() || tok.Type == token.PERIOD)
}

func literal(tok token.Token) string {
	if tok.Type == token.STRING || tok.Type == token.HEREDOC {
		return tok.Value().(string)
	}
	return tok.Text
}

func fromHCL(node ast.Node, line int, named map[int]bool) value {
	v := value{line: line}
	switch node := node.(type) {
	case *ast.LiteralType:
		v.shape, v.text = word, literal(node.Token)
		if node.Token.Type == token.NUMBER || node.Token.Type == token.FLOAT {
			v.shape = number
		}
	case *ast.ListType:
		v.shape = list
		for _, item := range node.List {
			v.items = append(v.items, fromHCL(item, item.Pos().Line, named))
		}
	case *ast.ObjectType:
		return fromHCL(node.List, line, named)
	case *ast.ObjectList:
		v.shape = object
		for _, item := range node.Items {
			// `a b { ... }` is short for `a { b { ... } }`.
			inner := fromHCL(item.Val, item.Val.Pos().Line, named)
			for _, key := range slices.Backward(item.Keys) {
				f := field{key: literal(key.Token), position: positionOf(key.Token), value: inner, stray: !named[key.Pos().Offset]}
				inner = value{shape: object, line: f.line, fields: []field{f}}
			}
			v.fields = append(v.fields, inner.fields[0])
		}
	}
	return v
}
