package statestore

import (
	"github.com/berth/berth/claims"
	"github.com/berth/berth/internal/transition"
	"github.com/berth/berth/internal/wire"
)

// CompleteStep reports that a step succeeded. A token that is not due is [volume.Stale].
type CompleteStep struct {
	Token   claims.Token
	Outcome claims.Outcome
}

func (c CompleteStep) apply(d *transition.Draft) error { return d.CompleteStep(c.Token, c.Outcome) }

func (c CompleteStep) code(w *wire.Coder) Command {
	wire.Token(w, &c.Token)
	wire.Outcome(w, &c.Outcome)
	return c
}

// FailStep reports that a step failed. The step keeps its token and stays due, but for a CSI
// volume's create that failed for good. The message is kept up to 4 KiB. A failure that is not final
// never replaces one that is.
type FailStep struct {
	Token   claims.Token
	Failure claims.Failure
}

func (c FailStep) apply(d *transition.Draft) error { return d.FailStep(c.Token, c.Failure) }

func (c FailStep) code(w *wire.Coder) Command {
	wire.Token(w, &c.Token)
	wire.Failure(w, &c.Failure)
	return c
}

// RetryStep drops a due step's failure and gives it a new token, so that it is tried again at once.
type RetryStep struct{ Token claims.Token }

func (c RetryStep) apply(d *transition.Draft) error { return d.RetryStep(c.Token) }

func (c RetryStep) code(w *wire.Coder) Command {
	wire.Token(w, &c.Token)
	return c
}
