package jobhook

import "strings"

// An EventType says what happened to a job.
type EventType string

// The four things that can happen to a job. All but Progress end it.
const (
	Progress  EventType = "progress"
	Completed EventType = "completed"
	Failed    EventType = "failed"
	Cancelled EventType = "cancelled"
)

// EventTypes returns all four types, Progress first.
func EventTypes() []EventType { return []EventType{Progress, Completed, Failed, Cancelled} }

// ParseEventType reads a type's name in any letter case.
func ParseEventType(name string) (EventType, error) {
	const choices = "progress, completed, failed or cancelled"
	if name == "" {
		return "", refuse("event_type", "is required: one of "+choices)
	}
	for _, t := range EventTypes() {
		if strings.EqualFold(name, string(t)) {
			return t, nil
		}
	}
	return "", refuse("event_type", quote(name)+" is not one of "+choices)
}
