package tasks

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Spans go to the global tracer provider, which drops them until a program sets one.
var tracer = otel.Tracer("github.com/jobhook/jobhook/tasks")

// traceParent returns the W3C name of ctx's span, or "" if it has none.
func traceParent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier["traceparent"]
}

// startSpan starts a span for work on m, under the span that stored it.
func startSpan(ctx context.Context, name string, kind trace.SpanKind, m message) (context.Context, trace.Span) {
	if m.Trace != "" {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": m.Trace})
	}
	ctx, span := tracer.Start(ctx, name, trace.WithSpanKind(kind))
	if span.IsRecording() {
		span.SetAttributes(
			attribute.String("jobhook.tenant_id", string(m.Tenant)),
			attribute.String("jobhook.job_id", m.JobID),
			attribute.String("jobhook.event_type", string(m.Type)),
		)
	}
	return ctx, span
}
