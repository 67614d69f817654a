package stuck_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAVolumeIsKeptForItsClaimAndThenForItsDriver(t *testing.T) {
	w := newWorld(t)
	volume, claim := w.boundVolume(", finalizers: [external-provisioner.volume.kubernetes.io/finalizer, external-attacher/disks-example-com]", "Delete")
	attachment := w.createGlobal("storage.k8s.io/v1", "VolumeAttachment", "$NS, finalizers: [external-attacher/disks-example-com]",
		"spec: {attacher: disks.example.com, nodeName: $NS, source: {persistentVolumeName: $NS}}")
	w.setStatus(attachment, `{"attached":true,"detachError":{"message":"the disk is busy"}}`)
	w.Delete(volume, attachment)
	reader := w.reader()

	reader.finds(volume, "InUse $NS PersistentVolumeClaim/data", "ReportedError $NS")
	w.Delete(claim)
	w.release(attachment)
	w.Gone(claim)
	e := reader.finds(volume, "ForeignFinalizer $NS", "ForeignFinalizer $NS")
	w.has(e.Causes[0].Message+e.Causes[0].Forcing, "csi-provisioner", "The disk is never deleted")
}

func TestAnEphemeralClaimIsKeptOnlyForItsOwnPod(t *testing.T) {
	w := newWorld(t)
	w.node("True")
	const ephemeral = "nodeName: $NS, volumes: [{name: %s, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]"
	pod := w.pod("a-b", fmt.Sprintf(ephemeral, "c"))
	w.pod("a", fmt.Sprintf(ephemeral, "b-c")) // asks for a claim of the same name
	claim := w.claim(fmt.Sprintf("a-b-c, ownerReferences: [{apiVersion: v1, kind: Pod, name: a-b, uid: %s, controller: true}]", pod.GetUID()), "")
	w.Delete(claim)

	w.lacks(w.reader().finds(claim, "InUse a-b-c Pod/a-b").Causes[0].Message, "Pod $NS/a,", "Pod $NS/a.")
	w.kill(pod)
	w.Gone(claim)
}

func TestAnAttributesClassIsKeptForItsClaims(t *testing.T) {
	w := newWorld(t)
	claim := w.claim("fast", "volumeAttributesClassName: $NS")
	w.claim("other", "")
	class := w.createGlobal("storage.k8s.io/v1", "VolumeAttributesClass", "$NS", "driverName: disks.example.com\nparameters: {iops: '1'}")
	// The controller goes by its cache of claims, and has caught up once it has seen to a later one.
	marker := w.claim("marker", "")
	w.Delete(marker)
	w.Gone(marker)
	w.Delete(class)

	w.reader().finds(class, "InUse $NS PersistentVolumeClaim/fast")
	w.Delete(claim)
	w.Gone(class)
}

func TestAServiceCIDRIsKeptForTheServicesThatOnlyItCovers(t *testing.T) {
	w := newWorld(t)
	const protected = ", finalizers: [networking.k8s.io/service-cidr-finalizer]"
	wide := w.createGlobal("networking.k8s.io/v1", "ServiceCIDR", "$NS"+protected, "spec: {cidrs: [192.0.2.0/24]}")
	w.createGlobal("networking.k8s.io/v1", "ServiceCIDR", "$NS-half", "spec: {cidrs: [192.0.2.0/25]}")
	only := w.service("only", "192.0.2.200")
	w.service("covered", "192.0.2.20")
	w.Delete(wide)

	w.lacks(w.reader().finds(wide, "InUse $NS Service/only").Causes[0].Message, "covered")
	w.Delete(only)
	w.Gone(wide)
}

func TestAResourceClaimIsKeptForThePodThatReservedIt(t *testing.T) {
	w := newWorld(t)
	w.node("True")
	claim := w.create("resource.k8s.io/v1", "ResourceClaim", "gpu, finalizers: [resource.kubernetes.io/delete-protection]", "spec: {devices: {}}")
	pod := w.pod("train", "nodeName: $NS, resourceClaims: [{name: gpu, resourceClaimName: gpu}]")
	w.setStatus(claim, `{"allocation":{},"reservedFor":[{"resource":"pods","name":"train","uid":%q}]}`, pod.GetUID())
	reader := w.reader()
	w.Delete(claim)

	reader.finds(claim, "InUse gpu Pod/train")
	w.setStatus(pod, `{"phase":"Succeeded"}`)
	w.Gone(claim)
}

func TestAJobsPodIsKeptWhileItsJobHasAnotherController(t *testing.T) {
	w := newWorld(t)
	const template = "template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}"
	job := w.create("batch/v1", "Job", "batch", "spec: {managedBy: example.com/queue, "+template+"}")
	// The controller takes a Pod for an orphan until it knows the Job, which it does once it has seen to a later one.
	marker := w.create("batch/v1", "Job", "marker", "spec: {suspend: true, "+template+"}")
	w.Eventually(func() error {
		if w.Get(marker); !strings.Contains(fmt.Sprint(marker.Object["status"]), "Suspended") {
			return errors.New("the job controller has not reported")
		}
		return nil
	})
	pod := w.pod(fmt.Sprintf("run, labels: {batch.kubernetes.io/controller-uid: %s}, finalizers: [batch.kubernetes.io/job-tracking], "+
		"ownerReferences: [{apiVersion: batch/v1, kind: Job, name: batch, uid: %[1]s, controller: true}]", job.GetUID()), "")
	w.Delete(pod)

	w.reader().finds(pod, "InUse run Job/batch")
	w.deleteWith(metav1.DeletePropagationBackground, job)
	w.Gone(pod)
}

// No CSI sidecar and no cloud controller runs here, so these show only which objects the rules pick.
func TestSnapshotsAndClonesKeepTheirSources(t *testing.T) {
	w := newWorld(t)
	const group, prefix = "snapshot.storage.k8s.io/v1", "snapshot.storage.kubernetes.io/"
	source := w.claim("source, finalizers: ["+prefix+"pvc-as-source-protection, provisioner.storage.kubernetes.io/cloning-protection]", "")
	w.create(group, "VolumeSnapshot", "running", "spec: {source: {persistentVolumeClaimName: source}}")
	ready := w.create(group, "VolumeSnapshot", "ready, finalizers: ["+prefix+"volumesnapshot-as-source-protection, "+prefix+"volumesnapshot-bound-protection]",
		"spec: {source: {persistentVolumeClaimName: source}}\nstatus: {readyToUse: true, boundVolumeSnapshotContentName: $NS}")
	content := w.createGlobal(group, "VolumeSnapshotContent", "$NS, finalizers: ["+prefix+"volumesnapshotcontent-bound-protection]", fmt.Sprintf(
		"spec: {deletionPolicy: Delete, volumeSnapshotRef: {namespace: $NS, name: ready, uid: %s}}\nstatus: {error: {message: failed to delete the snapshot}}", ready.GetUID()))
	w.claim("clone", "dataSource: {kind: PersistentVolumeClaim, name: source}")
	w.claim("restore", "dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: ready}")
	w.Delete(source, content)
	reader := w.reader()

	reader.finds(source, "InUse source VolumeSnapshot/running", "InUse source PersistentVolumeClaim/clone")
	reader.finds(content, "InUse $NS VolumeSnapshot/ready")
	w.Delete(ready)
	reader.finds(ready, "InUse ready PersistentVolumeClaim/restore", "ReportedError $NS")
}

func TestALoadBalancersWarningIsRepeated(t *testing.T) {
	w := newWorld(t)
	// Left to itself, the API server could take the address from another test's ServiceCIDR.
	service := w.create("v1", "Service", "web, finalizers: [service.kubernetes.io/load-balancer-cleanup]", "spec: {type: LoadBalancer, clusterIP: 10.0.0.50, ports: [{port: 80}]}")
	warn := func(name, reason, message string, at time.Time) {
		w.create("v1", "Event", name, fmt.Sprintf("type: Warning\nreason: %s\nmessage: %s\nlastTimestamp: %s\ninvolvedObject: {kind: Service, namespace: $NS, name: web, uid: %s}",
			reason, message, at.Format(time.RFC3339), service.GetUID()))
	}
	warn("old", "DeleteRefused", "an earlier trouble", time.Now().Add(-time.Hour))
	w.Delete(service)
	reader := w.reader()
	w.has(reader.finds(service, "Kubernetes web").Causes[0].Message, "cloud-controller-manager")

	warn("new", "SyncLoadBalancerFailed", "failed to delete load balancer", time.Now())
	e := reader.finds(service, "ReportedError web")
	w.has(e.Causes[0].Message+e.Causes[0].Forcing, "event SyncLoadBalancerFailed: failed to delete load balancer", "still cost money")
	w.lacks(fmt.Sprint(e.Object.Errors), "earlier")
}

func TestKubernetesIsNotBlamedForItsFinalizerInTheWrongPlace(t *testing.T) {
	w := newWorld(t)
	copied := w.configMap("copied, finalizers: [kubernetes.io/pvc-protection, kubernetes]")
	w.Delete(copied)

	e := w.reader().finds(copied, "ForeignFinalizer copied", "ForeignFinalizer copied")
	w.has(e.Causes[0].Message+e.Causes[1].Message, "only from a PersistentVolumeClaim", "only from a Namespace's spec")
}

func TestAPodOnALiveNodeIsNotTheNodesFault(t *testing.T) {
	w := newWorld(t)
	node := w.node("True")
	slow := w.pod("slow", "nodeName: $NS, terminationGracePeriodSeconds: 86400")
	hung := w.pod("hung", "nodeName: $NS, terminationGracePeriodSeconds: 1")
	w.Delete(slow, hung)
	reader := w.reader()

	if e := reader.finds(slow, "GracePeriod slow Node/$NS"); e.Object.DeletingSince.After(time.Now()) || e.Causes[0].NeedsPerson {
		t.Errorf("deleting since %s; needs a person: %t", e.Object.DeletingSince, e.Causes[0].NeedsPerson)
	}
	reader.finds(hung, "Overdue hung Node/$NS")
	w.lacks(w.holdfast(0, "explain", "-A"), "$NS pod/slow")

	// A kubelet that reports trouble still runs, and may stop the Pod in time.
	w.setStatus(node, `{"conditions":[{"type":"Ready","status":"False","message":"the runtime is down"}]}`)
	reader.finds(slow, "GracePeriod slow Node/$NS")
	w.has(reader.finds(hung, "NodeNotReady hung Node/$NS").Causes[0].Message, "the runtime is down")
}

// service waits until the API server hands out addresses of a new range.
func (w world) service(name, address string) *object {
	w.T.Helper()
	service := &object{Object: map[string]any{
		"apiVersion": "v1", "kind": "Service", "metadata": map[string]any{"namespace": w.Namespace, "name": name},
		"spec": map[string]any{"clusterIP": address, "ports": []any{map[string]any{"port": int64(80)}}},
	}}
	w.Eventually(func() error { return w.Client.Create(w.T.Context(), service) })
	return service
}
