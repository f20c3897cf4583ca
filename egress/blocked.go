package egress

// What an operator can do about a refusal.
const (
	hintAllow     = "to deliver to your own network, list its range in JOBHOOK_EGRESS_ALLOW, such as 127.0.0.0/8,::1/128 for this machine"
	hintAllowHTTP = "to deliver over plain HTTP, set JOBHOOK_EGRESS_ALLOW_HTTP=true and list the receiver's range in JOBHOOK_EGRESS_ALLOW"
	hintDeny      = "the range is listed in JOBHOOK_EGRESS_DENY, which wins over JOBHOOK_EGRESS_ALLOW"
)

// BlockedError reports a destination that the policy refuses. Nothing was sent
// to it.
type BlockedError struct {
	// Reason names the cause or the kind of range. It never holds a resolved
	// address, or a URL's path, query or credentials.
	Reason string

	hint string
}

// Error returns "Blocked SSRF destination: " and the reason.
func (e *BlockedError) Error() string {
	return "Blocked SSRF destination: " + e.Reason
}

// Hint names the settings that decide this refusal, or is empty if changing them
// is not the remedy. It is kept out of Error because it is for operators, and
// errors are read by tenants.
func (e *BlockedError) Hint() string {
	return e.hint
}
