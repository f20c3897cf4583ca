package signing

// The headers of every delivery.
const (
	// HeaderSignature holds the result of [Sign].
	HeaderSignature = "X-NextPDF-Signature"
	// HeaderTimestamp holds the signed time, in Unix seconds.
	HeaderTimestamp = "X-NextPDF-Timestamp"
	// HeaderDeliveryID repeats the body's delivery_id. Only the body's is signed.
	HeaderDeliveryID = "X-NextPDF-Delivery-Id"
	// HeaderEvent repeats the body's event_type. Only the body's is signed.
	HeaderEvent = "X-NextPDF-Event"
)

// The headers of Standard Webhooks, sent to registrations that ask for them.
const (
	// HeaderStandardID holds the signed message id.
	HeaderStandardID = "webhook-id"
	// HeaderStandardTimestamp holds the signed time, in Unix seconds.
	HeaderStandardTimestamp = "webhook-timestamp"
	// HeaderStandardSignature holds one or more results of [SignStandard],
	// separated by spaces.
	HeaderStandardSignature = "webhook-signature"
)
