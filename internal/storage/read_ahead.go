package storage

import "context"

type readAheadKey struct{}

// LimitReadAhead returns a context whose readers fetch only what they are asked for, while limited reports true.
func LimitReadAhead(ctx context.Context, limited func() bool) context.Context {
	return context.WithValue(ctx, readAheadKey{}, limited)
}

// MayReadAhead reports whether a reader with this context may fetch more than it is asked for.
func MayReadAhead(ctx context.Context) bool {
	limited, ok := ctx.Value(readAheadKey{}).(func() bool)
	return !ok || !limited()
}
