package otel

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/corralcache/corral/internal/figures"
	"github.com/corralcache/corral/metrics"
)

const (
	maxChildren = 32   // of one span
	remembered  = 4096 // spans, at least
)

var childNames = map[metrics.Kind]string{
	metrics.Load: "corral.load", metrics.RedisWait: "corral.redis.wait", metrics.LockWait: "corral.lock.wait",
}

// A spanTable remembers what the cache has done under each recent span, so that a span
// with thousands of reads gets counts rather than thousands of events. Nothing says
// when a span ends, so the table forgets the older half of itself when it fills.
type spanTable struct {
	mu            sync.Mutex
	recent, older map[spanKey]*activity
}

type spanKey struct {
	trace trace.TraceID
	span  trace.SpanID
}

type activity struct {
	mu       sync.Mutex // also orders the span's attributes, so that no count falls
	reads    [metrics.Failed + 1]int
	children int
	bypassed bool // the span's first read was a bypass
}

func (t *spanTable) record(ctx context.Context, e metrics.Event) {
	span := trace.SpanFromContext(ctx)
	switch {
	case e.Kind == metrics.Read:
		if span.IsRecording() {
			t.activityOf(span).describe(span, e)
		}
	case e.Kind == metrics.RedisCall || e.Kind == metrics.Load && e.Batch == 0:
	case span.SpanContext().IsSampled(): // it may have ended, if this is a background refresh
		if t.activityOf(span).admitChild(span) {
			addChild(ctx, span, e)
		}
	}
}

func (t *spanTable) activityOf(span trace.Span) *activity {
	key := spanKey{span.SpanContext().TraceID(), span.SpanContext().SpanID()}
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.recent[key]
	if a == nil {
		a = cmp.Or(t.older[key], new(activity))
		if t.recent == nil || len(t.recent) == remembered {
			t.older, t.recent = t.recent, map[spanKey]*activity{}
		}
		t.recent[key] = a
	}
	return a
}

// describe counts a read on its span, and makes it the span's own unless it is nested.
// An outer read ends after those inside it, so the last one wins. The exception is a
// bypass, which ends before its handler begins.
func (a *activity) describe(span trace.Span, e metrics.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	first := a.reads == [len(a.reads)]int{}
	a.reads[e.Status]++
	span.SetAttributes(attribute.Int("corral.reads."+e.Status.String(), a.reads[e.Status]))
	if a.bypassed {
		return
	}
	a.bypassed = first && e.Status == metrics.Bypass
	span.SetAttributes(
		attribute.String("corral.cache", figures.Label(e.Namespace)),
		attribute.String("corral.route", figures.Label(e.Route)),
		attribute.String("corral.status", e.Status.String()),
		attribute.String("corral.reason", cmp.Or(e.Reason.String(), "none")),
		attribute.Float64("corral.age", e.Duration.Seconds()),
	)
}

func (a *activity) admitChild(span trace.Span) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.children++; a.children > maxChildren {
		span.SetAttributes(attribute.Int("corral.omitted_spans", a.children-maxChildren))
	}
	return a.children <= maxChildren
}

// addChild adds a span for something that has just ended.
func addChild(ctx context.Context, parent trace.Span, e metrics.Event) {
	attributes := []attribute.KeyValue{attribute.String("corral.cache", figures.Label(e.Namespace))}
	if e.Route != "" {
		attributes = append(attributes, attribute.String("corral.route", figures.Label(e.Route)))
	}
	if e.Kind == metrics.Load {
		attributes = append(attributes, attribute.Int("corral.keys", e.Batch))
	}
	end := time.Now()
	_, child := parent.TracerProvider().Tracer(scope).Start(ctx, childNames[e.Kind],
		trace.WithTimestamp(end.Add(-e.Duration)), trace.WithAttributes(attributes...))
	if e.Failed {
		child.SetStatus(codes.Error, "failed or timed out")
	}
	child.End(trace.WithTimestamp(end))
}
