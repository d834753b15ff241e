package specfile

import (
	"errors"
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
)

// parseHCL never passes on the parser's message, which can quote the source.
func parseHCL(text []byte) (value, *problem) {
	if _, problem := screen(text, math.MaxInt); problem != nil {
		return value{}, problem
	}
	file, err := parser.Parse(text)
	if err != nil {
		var where *parser.PosError
		if !errors.As(err, &where) {
			where = &parser.PosError{}
		}
		at, _ := screen(text, where.Pos.Offset)
		return value{}, &problem{at, badHCL}
	}
	return fromHCL(file.Node, 1), nil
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
// offset, it returns the place there.
func screen(text []byte, until int) (place, *problem) {
	type bracket struct {
		place
		closer token.Type
	}
	open := []bracket{{closer: token.EOF}}
	var at place
	var last token.Token
	for tok, fault := range tokens(text) {
		inside := open[len(open)-1]
		if at.line = max(tok.Pos.Line, 1); tok.Pos.Offset >= until {
			break
		}
		opens := tok.Type == token.LBRACE || tok.Type == token.LBRACK
		closes := tok.Type == token.RBRACE || tok.Type == token.RBRACK || tok.Type == token.EOF
		switch {
		case fault != "":
			return at, &problem{at, fault}
		case last.Type == token.ASSIGN && tok.Type == token.IDENT && tok.Pos.Line == last.Pos.Line, runsOn(last, tok):
			return at, &problem{at, needsQuotes}
		case last.Type == token.ASSIGN && !opens && (!tok.Type.IsLiteral() || tok.Type == token.IDENT):
			return at, &problem{at.on(last.Pos.Line), "has no value"}
		case tok.Type == token.EOF && len(open) > 1:
			return at, &problem{inside.place, "is never closed"}
		case closes && tok.Type != inside.closer:
			return at, &problem{inside.on(at.line), "has a " + tok.Text + " that closes nothing"}
		case opens && len(open) > maxDepth:
			return at, &problem{open[1].on(at.line), tooDeep}
		}
		if (tok.Type == token.ASSIGN || tok.Type == token.LBRACE) && (last.Type == token.IDENT || last.Type == token.STRING) {
			at = inside.child(literal(last), at.line)
		}
		switch {
		case tok.Type == token.LBRACE:
			open = append(open, bracket{at, token.RBRACE})
		case tok.Type == token.LBRACK:
			open = append(open, bracket{at, token.RBRACK})
		case closes:
			at, open = inside.on(at.line), open[:len(open)-1]
		}
		last = tok
	}
	return at, nil
}

// runsOn reports whether a number goes straight on into more text, as in 10GiB or 1.2.3.
func runsOn(last, tok token.Token) bool {
	return (last.Type == token.NUMBER || last.Type == token.FLOAT) && tok.Pos.Offset == last.Pos.Offset+len(last.Text) &&
		(tok.Type.IsLiteral() || tok.Type == token.PERIOD)
}

func literal(tok token.Token) string {
	if tok.Type == token.STRING || tok.Type == token.HEREDOC {
		return tok.Value().(string)
	}
	return tok.Text
}

func fromHCL(node ast.Node, line int) value {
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
			v.items = append(v.items, fromHCL(item, item.Pos().Line))
		}
	case *ast.ObjectType:
		return fromHCL(node.List, line)
	case *ast.ObjectList:
		v.shape = object
		for _, item := range node.Items {
			// `a b { ... }` is short for `a { b { ... } }`.
			inner := fromHCL(item.Val, item.Val.Pos().Line)
			for _, key := range slices.Backward(item.Keys) {
				inner = value{shape: object, line: key.Pos().Line, fields: []field{{literal(key.Token), key.Pos().Line, inner}}}
			}
			v.fields = append(v.fields, inner.fields[0])
		}
	}
	return v
}
