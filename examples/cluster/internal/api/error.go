package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/statestore"
	"github.com/berth/berth/volume"
)

// The two statuses that say what became of a request when the cluster itself failed.
const (
	// NotDone means that nothing was written, so the request can be repeated.
	NotDone = http.StatusServiceUnavailable
	// InDoubt means that the write may have been committed, or may yet be.
	InDoubt = http.StatusGatewayTimeout
)

// Error is the body of every failed call. It unwraps to the refusal or failure that it carries, so
// errors.Is(err, volume.InUse) holds on both sides of the wire.
type Error struct {
	Status  int
	Message string
	Refusal *volume.Refusal `json:",omitzero"`
	Failure *claims.Failure `json:",omitzero"` // of a step
	Matches []volume.Key    `json:",omitzero"` // of an ambiguous prefix
}

// Errorf returns an error that is neither a refusal nor a failure.
func Errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// ErrorOf returns the form in which an error, which must not be nil, crosses the wire.
func ErrorOf(err error) *Error {
	e := &Error{Status: http.StatusInternalServerError}
	var received *Error
	var ambiguous *statestore.AmbiguousError
	if errors.As(err, &received) {
		*e = *received
	} else if errors.As(err, &ambiguous) {
		e.Status, e.Matches = http.StatusConflict, ambiguous.Matches
	} else if reason := volume.ReasonOf(err); reason != 0 {
		if e.Status = statusFor(reason); !errors.As(err, &e.Refusal) {
			e.Refusal = &volume.Refusal{Reason: reason}
		}
	}
	errors.As(err, &e.Failure)
	e.Message = err.Error()
	if inBatch := new(statestore.CommandError); errors.As(err, &inBatch) {
		e.Message = inBatch.Refusal.Error() // the caller never saw the batch
	}
	return e
}

// HasStatus reports whether err is a failure with this status.
func HasStatus(err error, status int) bool { return err != nil && ErrorOf(err).Status == status }

func statusFor(reason volume.Reason) int {
	switch reason {
	case volume.Invalid:
		return http.StatusBadRequest
	case volume.PolicyDenied:
		return http.StatusForbidden
	case volume.NotFound:
		return http.StatusNotFound
	}
	return http.StatusConflict
}

// Error implements error.
func (e *Error) Error() string { return e.Message }

// Unwrap returns the refusal and the failure, where there is one.
func (e *Error) Unwrap() (causes []error) {
	if e.Refusal != nil {
		causes = append(causes, e.Refusal)
	}
	if e.Failure != nil {
		causes = append(causes, e.Failure)
	}
	return causes
}
