package main

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestUsers(t *testing.T) {
	type outcome struct {
		Code              string
		Planned, Blockers []hold.Ref
	}
	web := []hold.Ref{{APIVersion: "v1", Kind: "Pod", Namespace: "default", Name: "web"}}
	tests := map[string]struct {
		pod  *corev1.Pod
		want outcome
	}{
		"holds for a Pod that mounts the ConfigMap":  {newPod("default", "web", "photos"), outcome{codeInUse, web, web}},
		"ignores a Pod that mounts another":          {newPod("default", "web", "videos"), outcome{}},
		"ignores the same name in another namespace": {newPod("other", "web", "photos"), outcome{}},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			run := newRun(t, users{}, newVolume(), nil, tc.pod)
			got := outcome{Planned: run.Plan().Blockers}
			if res := run.Delete(); res.Hold != nil {
				got.Code, got.Blockers = res.Code, res.Hold.Blockers
			}
			expect(t, "outcome", tc.want, got)
		})
	}
}
