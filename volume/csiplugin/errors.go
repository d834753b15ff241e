package csiplugin

import (
	"context"
	"errors"
	"fmt"
	"path"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/claims"
	"github.com/berth/berth/volume"
)

// callError is a call that the plugin failed or did not answer. It keeps nothing of gRPC's own
// error but the code and the cleaned message.
type callError struct {
	call    string // such as "CreateVolume"
	code    codes.Code
	message string
	cause   error // a volume.Reason, a context's error, or nil
}

func (e *callError) Error() string {
	if e.cause == volume.Unsupported { //nolint:errorlint // the cause is never wrapped
		return fmt.Sprintf("unsupported: the plugin does not implement %s: %s", e.call, e.message)
	}
	return fmt.Sprintf("%s: %s: %s", e.call, e.code, e.message)
}

func (e *callError) Unwrap() error { return e.cause }

// GRPCStatus lets status.Code read the code.
func (e *callError) GRPCStatus() *status.Status { return status.New(e.code, e.message) }

// intercept is the one way by which a plugin's error reaches a caller.
func intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	call := path.Base(method)
	// gRPC would report this as the plugin's internal error, which is retried.
	if _, err := proto.Marshal(request.(proto.Message)); err != nil {
		return &volume.Refusal{Reason: volume.Invalid, Detail: call + " cannot carry text that is not valid UTF-8"}
	}
	err := invoke(ctx, method, request, reply, conn, options...)
	if err == nil {
		return nil
	}
	answer := status.Convert(err)
	failed := &callError{call: call, code: answer.Code(), message: clean(ctx, answer.Message())}
	switch failed.code {
	case codes.Unimplemented:
		failed.cause = volume.Unsupported
	case codes.DeadlineExceeded:
		failed.cause = context.DeadlineExceeded
	case codes.Canceled:
		failed.cause = ctx.Err()
	}
	return failed
}

// forbidsRetry is the specification's error tables: it reports whether the request must change, or
// a person must look, before the call is made again.
func (e *callError) forbidsRetry() bool {
	switch e.code {
	case codes.InvalidArgument, codes.Unimplemented, codes.Unauthenticated:
		return true
	case codes.AlreadyExists:
		return e.call == "CreateVolume" || e.call == "ControllerPublishVolume" || e.call == "NodeStageVolume" || e.call == "NodePublishVolume"
	case codes.OutOfRange:
		return e.call == "CreateVolume" || e.call == "ControllerExpandVolume" || e.call == "NodeExpandVolume"
	case codes.FailedPrecondition:
		return e.call == "NodeExpandVolume"
	case codes.NotFound:
		// The source is missing. While a create is retried, its volume cannot even be deleted.
		return e.call == "CreateVolume"
	}
	return false
}

// judge marks a step's error as final if the same call would fail again.
func judge(err error) error {
	var failed *callError
	var refusal *volume.Refusal
	if errors.As(err, &refusal) || errors.As(err, &failed) && failed.forbidsRetry() {
		return finalError{err}
	}
	return err
}

// finalError is both its cause and a final *claims.Failure.
type finalError struct{ error }

func (e finalError) Unwrap() []error {
	return []error{&claims.Failure{Message: e.Error(), Final: true}, e.error}
}

// badReply is the error for an answer that breaks the specification. It is no refusal, and so not
// final: the call may have taken effect.
func badReply(ctx context.Context, problem error) error {
	return errors.New("the plugin's reply is unusable: " + clean(ctx, problem.Error()))
}
