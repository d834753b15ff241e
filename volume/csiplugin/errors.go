package csiplugin

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/volume"
)

// callError is a call that the plugin failed or did not answer. It keeps nothing of gRPC's own
// error but the code and the cleaned message.
type callError struct {
	call    string // such as "CreateVolume"
	code    codes.Code
	message string
	cause   error // a volume.Reason, a context's error, or nil
	// inTransit says that gRPC itself ran out of something, perhaps after the call had taken effect.
	inTransit bool
}

func (e *callError) Error() string {
	if e.code == codes.Unimplemented {
		return fmt.Sprintf("unsupported: the plugin does not implement %s: %s", e.call, e.message)
	}
	return fmt.Sprintf("%s: %s: %s", e.call, e.code, e.message)
}

func (e *callError) Unwrap() error { return e.cause }

// GRPCStatus lets status.Code read the code.
func (e *callError) GRPCStatus() *status.Status { return status.New(e.code, e.message) }

// intercept is the one way by which a plugin's error reaches a caller.
func intercept(
	ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	call := path.Base(method)
	message := request.(proto.Message)
	// gRPC would report this as the plugin's internal error, which is retried.
	if _, err := proto.Marshal(message); err != nil {
		return &volume.Refusal{Reason: volume.Invalid, Detail: call + " cannot carry text that is not valid UTF-8"}
	}
	err := invoke(ctx, method, request, reply, conn, options...)
	if err == nil {
		return nil
	}
	return newCallError(ctx, call, message, status.Convert(err))
}

func newCallError(ctx context.Context, call string, request proto.Message, answer *status.Status) *callError {
	failed := &callError{call: call, code: answer.Code(), message: clean(ctx, answer.Message())}
	switch failed.code {
	case codes.Unimplemented:
		failed.cause = volume.Unsupported
	case codes.DeadlineExceeded:
		failed.cause = context.DeadlineExceeded
	case codes.Canceled:
		failed.cause = ctx.Err()
	case codes.ResourceExhausted:
		failed.inTransit = isFromGRPC(answer.Message())
		failed.noteBrokenLimits(request)
	case codes.InvalidArgument, codes.OutOfRange, codes.FailedPrecondition, codes.Internal, codes.Unknown,
		codes.Unauthenticated, codes.PermissionDenied:
		failed.noteBrokenLimits(request)
	}
	return failed
}

// isFromGRPC recognises gRPC's words for a message that is too large, and for a stream that was reset.
func isFromGRPC(message string) bool {
	return strings.HasPrefix(message, "grpc: ") ||
		strings.Contains(message, "message larger than max") ||
		strings.HasPrefix(message, "stream terminated by RST_STREAM")
}

func (e *callError) noteBrokenLimits(request proto.Message) {
	broken := brokenLimits(request)
	if len(broken) > 0 {
		e.message += " (a plugin need not take this request: " + strings.Join(broken, "; ") + ")"
	}
}

// badReply is the error for an answer that breaks the specification. It is no refusal, and so not
// final: the call may have taken effect.
func badReply(ctx context.Context, problem error) error {
	return errors.New("the plugin's reply is unusable: " + clean(ctx, problem.Error()))
}
