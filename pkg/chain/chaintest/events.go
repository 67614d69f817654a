package chaintest

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
)

// eventLog keeps the reasons of events. The runner calls no other method than Event.
type eventLog struct {
	record.EventRecorder
	reasons []string
}

func (l *eventLog) Event(_ runtime.Object, _, reason, _ string) {
	l.reasons = append(l.reasons, reason)
}

func (l *eventLog) take() (reasons []string) {
	reasons, l.reasons = l.reasons, nil
	return reasons
}
