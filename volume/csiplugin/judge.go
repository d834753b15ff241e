package csiplugin

import (
	"errors"

	"google.golang.org/grpc/codes"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// judge adds to a step's error what the store must know of it, such as that it is final.
func judge(err error) error {
	var failure claims.Failure
	var failed *callError
	var refusal *volume.Refusal
	switch {
	case errors.As(err, new(*claims.Failure)):
		return err // it has been judged
	case errors.As(err, &refusal):
		// Those two are the socket's fault and not the step's. Another socket, or this one later, can take it.
		failure.Final = refusal.Reason != volume.PluginUnhealthy && refusal.Reason != volume.PluginMissing
	case errors.As(err, &failed):
		failure = failed.meaning()
	}
	if failure == (claims.Failure{}) {
		return err
	}
	failure.Message = err.Error()
	return judgedError{cause: err, failure: &failure}
}

// answerTo is a code in reply to a call.
type answerTo struct {
	call string
	code codes.Code
}

// meanings has the rows of the specification's error tables that are about one call, and say more than
// to try again. A failure is final if the request must change, or a person must look.
var meanings = map[answerTo]claims.Failure{
	{"CreateVolume", codes.AlreadyExists}:                {Final: true, MayExist: true},
	{"CreateVolume", codes.NotFound}:                     {Final: true}, // the source is missing
	{"CreateVolume", codes.OutOfRange}:                   {Final: true},
	{"CreateVolume", codes.ResourceExhausted}:            {Final: true, NoRoom: true},
	{"CreateSnapshot", codes.AlreadyExists}:              {Final: true, MayExist: true},
	{"CreateSnapshot", codes.NotFound}:                   {Final: true}, // the source is missing
	{"CreateSnapshot", codes.ResourceExhausted}:          {Final: true, NoRoom: true},
	{"ControllerExpandVolume", codes.FailedPrecondition}: {InUse: true},
	{"ControllerExpandVolume", codes.OutOfRange}:         {Final: true},
	{"ControllerPublishVolume", codes.AlreadyExists}:     {Final: true},
	{"NodeStageVolume", codes.AlreadyExists}:             {Final: true},
	{"NodePublishVolume", codes.AlreadyExists}:           {Final: true},
	{"NodeExpandVolume", codes.FailedPrecondition}:       {Final: true},
	{"NodeExpandVolume", codes.OutOfRange}:               {Final: true},

	// The specification forbids these retries, but some plugins answer so for a disk that is briefly in use.
	{"ControllerPublishVolume", codes.InvalidArgument}:   {Slow: true},
	{"ControllerUnpublishVolume", codes.InvalidArgument}: {Slow: true},
	{"DeleteVolume", codes.InvalidArgument}:              {Slow: true},
}

// meaning returns what a failed call means for its step, with no message.
func (e *callError) meaning() claims.Failure {
	if e.inTransit {
		return claims.Failure{}
	}
	if meaning, listed := meanings[answerTo{e.call, e.code}]; listed {
		return meaning
	}
	final := e.code == codes.InvalidArgument || e.code == codes.Unimplemented || e.code == codes.Unauthenticated
	return claims.Failure{Final: final}
}

// judgedError is both its cause and a *claims.Failure.
type judgedError struct {
	cause   error
	failure *claims.Failure
}

func (e judgedError) Error() string { return e.cause.Error() }

func (e judgedError) Unwrap() []error { return []error{e.failure, e.cause} }
