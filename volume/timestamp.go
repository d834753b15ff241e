package volume

import "time"

// Timestamp is a reading of your program's clock, in milliseconds since 1970. The zero value means that the
// time is not known. No rule reads one.
type Timestamp int64

// TimestampOf returns the timestamp of a time, which is zero for the zero time.
func TimestampOf(t time.Time) Timestamp {
	if t.IsZero() {
		return 0
	}
	return Timestamp(t.UnixMilli())
}

// Time returns the time in UTC, or the zero time if it is not known.
func (t Timestamp) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t)).UTC()
}

// Before reports whether t is known, and earlier than the other.
func (t Timestamp) Before(other Timestamp) bool { return t != 0 && t < other }

// String returns the time in the form of RFC 3339, or "unknown".
func (t Timestamp) String() string {
	if t == 0 {
		return "unknown"
	}
	return t.Time().Format(time.RFC3339)
}

// MarshalText implements [encoding.TextMarshaler].
func (t Timestamp) MarshalText() ([]byte, error) { return t.Time().MarshalText() }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Timestamp) UnmarshalText(text []byte) error {
	var parsed time.Time
	if err := parsed.UnmarshalText(text); err != nil {
		return err
	}
	*t = TimestampOf(parsed)
	return nil
}
