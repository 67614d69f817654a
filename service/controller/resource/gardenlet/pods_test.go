package gardenlet_test

import (
	"fmt"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/pods"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/seed"
)

func podsStep(*world) resource.Interface { return pods.New() }

func (w *world) replicas() int64 {
	replicas, _, err := unstructured.NestedInt64(w.seed.get(theDeployment).Object, "spec", "replicas")
	must(w.t, err)
	return replicas
}

func deploymentWith(lines ...string) func(*world) {
	return func(w *world) { w.seed.add(theDeployment, lines...) }
}

func TestPodsCreate(t *testing.T) {
	spec := func(more string) string {
		return "spec: {replicas: 1, progressDeadlineSeconds: 600, template: {spec: {containers: [{name: gardenlet}]}}" + more + "}"
	}
	progress := func(status, reason string) string {
		return fmt.Sprintf(rolloutStatus, ", {type: Progressing, status: '"+status+"', reason: "+reason+"}")
	}
	pending := func(detail string) outcome { return waits("RolloutPending", theDeployment+": "+detail) }
	stuck := func(detail string) outcome { return needsPerson("RolloutPending", theDeployment+": "+detail) }
	testCreate(t, podsStep, behaviours{
		"passes a finished rollout":  {given: deploymentWith(spec(""), progress("True", "NewReplicaSetAvailable"))},
		"also if it has been paused": {given: deploymentWith(spec(", paused: true"), progress("Unknown", "DeploymentPaused"))},
		"does not trust the status of an earlier generation": {
			given: deploymentWith("metadata: {generation: 2}", spec(""), progress("False", "ProgressDeadlineExceeded")),
			want:  pending("has a change that is not rolled out yet"),
		},
		"waits for the new pod":             {given: deploymentWith(spec(""), "status: {replicas: 1}"), want: pending("is not ready (Updated: 0/1)")},
		"waits for the old pod to go":       {given: deploymentWith(spec(""), "status: {replicas: 2, updatedReplicas: 1}"), want: pending("is not ready (Pending termination: 1)")},
		"waits for the pod to be available": {given: deploymentWith(spec(""), "status: {replicas: 1, updatedReplicas: 1}"), want: pending("is not ready (Available: 0/1)")},
		"reports an exceeded deadline":      {given: deploymentWith(spec(""), progress("False", "ProgressDeadlineExceeded")), want: stuck("has failed: ProgressDeadlineExceeded")},
		"reports pods that cannot be created": {
			given: deploymentWith(spec(""), "status: {conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate}]}"),
			want:  stuck("has failed: FailedCreate"),
		},
		"reports a gardenlet that someone has stopped": {given: deploymentWith("spec: {replicas: 0}"), want: stuck("is scaled to zero")},
		"starts one that a teardown had stopped":       {given: deploymentWith(stoppedByUs), want: pending("is not ready (Replicas: 0/2)").after("seed: PATCH " + theDeployment)},
		"fails without a Deployment":                   {want: failed},
	})
}

func TestPodsDelete(t *testing.T) {
	const pod, scaled = thePod, "seed: PATCH " + theDeployment
	afterSeed := func(w *world) {
		w.earlier = append(w.earlier, seed.New())
		w.seed.add(theDeployment, "spec: {replicas: 1}")
	}
	testDelete(t, podsStep, behaviours{
		"stops the gardenlet, and waits for its pod and then its controller": {
			given: func(w *world) { w.rollOut("gardenlet") },
			plan:  deletes(pod), want: waits("GardenletStopping", pod).after(scaled),
			then: func(w *world) {
				w.equal("replicas", int64(0), w.replicas())
				w.equal("replicas to go back to", "1", w.seed.get(theDeployment).GetAnnotations()["holdfast.dev/stopped-replicas"])
				w.seed.remove(pod)
				w.equal("without the pod", waits("GardenletStopping", theDeployment), w.delete())
			},
		},
		"waits until the controller has seen the stop": {given: deploymentWith("metadata: {generation: 2}", "spec: {replicas: 0}"), want: waits("GardenletStopping", theDeployment)},
		"waits for a pod that outlives its Deployment": {given: func(w *world) { w.seed.add(pod, gardenletPod) }, plan: deletes(pod), want: waits("GardenletStopping", pod)},
		"ignores ended pods, and other programs'": {
			given: func(w *world) {
				w.seed.add(pod, gardenletPod, "status: {phase: Failed}")
				w.seed.add("Pod garden/etcd")
			},
		},
		"leaves a gardenlet that it never took over":           {given: func(w *world) { w.rollOut("gardenlet"); w.neverInstalled() }},
		"leaves one whose seed cluster is reserved by another": {given: func(w *world) { w.rollOut("gardenlet"); w.seed.add(clusterReservation, theirs) }},
		"does not take pods that it may not list for none":     {given: func(w *world) { w.seed.refuse("GET Pod", 403) }, plan: unknown, want: forbidden},
		"finishes if the Seed has stayed gone":                 {given: afterSeed, want: wrote(scaled)},
		"holds if the Seed came back meanwhile": {
			given: func(w *world) { afterSeed(w); w.seed.on("PATCH "+theDeployment, func() { w.garden.add(theSeed) }) },
			want:  waits("SeedReturned", theSeed).after(scaled),
		},
		"does not wait for a Seed whose step did not see it gone": {given: func(w *world) { w.garden.add(theSeed) }},
	})
}
