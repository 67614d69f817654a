package finalizers

import "k8s.io/apimachinery/pkg/runtime/schema"

const (
	snapshotGroup      = "snapshot.storage.k8s.io"
	groupSnapshotGroup = "groupsnapshot.storage.k8s.io"
	controllerManager  = "kube-controller-manager"
)

var (
	namespaceKind       = schema.GroupKind{Kind: "Namespace"}
	podKind             = schema.GroupKind{Kind: "Pod"}
	jobKind             = schema.GroupKind{Group: "batch", Kind: "Job"}
	serviceKind         = schema.GroupKind{Kind: "Service"}
	claimKind           = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind          = schema.GroupKind{Kind: "PersistentVolume"}
	attachmentKind      = schema.GroupKind{Group: "storage.k8s.io", Kind: "VolumeAttachment"}
	attributesClassKind = schema.GroupKind{Group: "storage.k8s.io", Kind: "VolumeAttributesClass"}
	crdKind             = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	serviceCIDRKind     = schema.GroupKind{Group: "networking.k8s.io", Kind: "ServiceCIDR"}
	addressKind         = schema.GroupKind{Group: "networking.k8s.io", Kind: "IPAddress"}
	resourceClaimKind   = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaim"}
	snapshotKind        = schema.GroupKind{Group: snapshotGroup, Kind: "VolumeSnapshot"}
	snapshotContentKind = schema.GroupKind{Group: snapshotGroup, Kind: "VolumeSnapshotContent"}
	groupSnapshotKind   = schema.GroupKind{Group: groupSnapshotGroup, Kind: "VolumeGroupSnapshot"}
	groupContentKind    = schema.GroupKind{Group: groupSnapshotGroup, Kind: "VolumeGroupSnapshotContent"}
)

// table follows Kubernetes 1.34 and its CSI sidecars. docs/kubernetes.md repeats it.
var table = []Rule{
	{
		Name: "kubernetes", On: namespaceKind,
		Controller: "Kubernetes' namespace controller", Program: controllerManager, BuiltIn: true,
		WaitsFor: "everything in the namespace to go",
		Frees:    "Free what is left in the namespace.",
		Forcing:  "What is still in the namespace stays in storage, and comes back with a new namespace of that name.",
	},
	{
		Name:       "foregroundDeletion",
		Controller: "Kubernetes' garbage collector", Program: controllerManager, BuiltIn: true,
		WaitsFor: "the objects that it owns with blockOwnerDeletion to go",
		Frees:    "Free the objects that it owns.",
		Forcing:  "It no longer waits for the objects that it owns, which are still deleted.",
	},
	{
		Name:       "orphan",
		Controller: "Kubernetes' garbage collector", Program: controllerManager, BuiltIn: true,
		WaitsFor: "the owner reference to be taken off each object that it owns",
		Frees:    "Let the garbage collector update the objects that it owns.",
		Forcing:  "The objects that it owns are deleted instead of kept.",
	},
	{
		Name: "customresourcecleanup.apiextensions.k8s.io", On: crdKind,
		Controller: "the API server's CRD finalizer", Program: "kube-apiserver", BuiltIn: true,
		WaitsFor: "every object of its kind to go",
		Frees:    "Free the objects of its kind.",
		Forcing:  "The remaining objects stay in storage without their cleanup, and come back when the CRD is installed again.",
	},
	{
		Name: "kubernetes.io/pvc-protection", On: claimKind,
		Controller: "Kubernetes' claim protection controller", Program: controllerManager, BuiltIn: true,
		WaitsFor: "the scheduled Pods that use the claim to go, even those that have finished",
		Frees:    "Delete the Pods that use the claim, or scale down what runs them. If its volume's reclaim policy is Delete, that destroys the data.",
		Forcing:  "The claim goes while Pods may still write to it. If its volume's reclaim policy is Delete, the data is destroyed.",
		Find:     podsUsingClaim,
	},
	{
		Name: "kubernetes.io/pv-protection", On: volumeKind,
		Controller: "Kubernetes' volume protection controller", Program: controllerManager, BuiltIn: true,
		WaitsFor: "the claim to which the volume is bound to go",
		Frees:    "Delete its claim. If the reclaim policy is Delete, that destroys the data.",
		Forcing:  "When the volume has gone, its claim is Lost and no new Pod can use it. The disk stays behind unless another finalizer sees to it.",
		Find:     boundClaim,
	},
	{
		Name: "kubernetes.io/pv-controller", On: volumeKind,
		Controller: "Kubernetes' volume controller", Program: controllerManager, BuiltIn: true,
		WaitsFor: "the volume to be released and its disk to be deleted",
		Frees:    "Delete its claim, and put right what the volume's events report. That destroys the data.",
		Forcing:  "The disk is never deleted, and stays behind with its data.",
		Find:     claimBeforeReclaim,
	},
	{
		Name: "kubernetes.io/vac-protection", On: attributesClassKind,
		Controller: "Kubernetes' attributes class protection controller", Program: controllerManager, BuiltIn: true,
		WaitsFor: "no volume or claim to name the class",
		Frees:    "Move the claims that name it to another class, or delete them.",
		Forcing:  "Volumes and claims name a class that does not exist, so a pending change to it cannot finish.",
		Find:     usersOfAttributesClass,
	},
	{
		Name: "service.kubernetes.io/load-balancer-cleanup", On: serviceKind,
		Controller: "the cloud controller manager's service controller", Program: "cloud-controller-manager", BuiltIn: true,
		WaitsFor: "the cloud's load balancer to be deleted",
		Frees:    "Make sure that the cloud controller manager runs, and that the cloud lets it delete the load balancer.",
		Forcing:  "The load balancer, its address and its firewall rules may stay in the cloud, and still cost money.",
	},
	{
		Name: "batch.kubernetes.io/job-tracking", On: podKind,
		Controller: "Kubernetes' job controller", Program: controllerManager, BuiltIn: true,
		WaitsFor: "the Pod to be counted in its Job's status",
		Frees:    "Let the Pod stop, and make sure that its Job's controller runs and may update the Pod and the Job.",
		Forcing:  "The Job may miscount this Pod, and so run its work again or exceed its backoff limit.",
		Find:     jobManagedElsewhere,
	},
	{
		Name: "networking.k8s.io/service-cidr-finalizer", On: serviceCIDRKind,
		Controller: "Kubernetes' service CIDR controller", Program: controllerManager, BuiltIn: true,
		WaitsFor: "no Service to have an address that only this range covers",
		Frees:    "Delete the Services in the range, or add a ServiceCIDR that covers their addresses.",
		Forcing:  "Services keep addresses outside every range, which the network may stop routing.",
		Find:     servicesOnlyIn,
	},
	{
		Name: "resource.kubernetes.io/delete-protection", On: resourceClaimKind,
		Controller: "Kubernetes' resource claim controller", Program: controllerManager, BuiltIn: true,
		WaitsFor: "the Pods that have reserved the claim to finish",
		Frees:    "Let the Pods that have reserved it finish, or delete them.",
		Forcing:  "The devices count as free, and can be given to another Pod while they are still in use.",
		Find:     podsReserving,
	},
	{
		Name: "external-provisioner.volume.kubernetes.io/finalizer", On: volumeKind,
		Controller: "the CSI driver's provisioner", Program: "csi-provisioner",
		WaitsFor: "the volume to be released and detached, and its disk to be deleted",
		Frees:    "Delete its claim, and make sure that the CSI driver runs. That destroys the data.",
		Forcing:  "The disk is never deleted, and stays behind with its data.",
		Find:     claimBeforeReclaim,
	},
	{
		Name: "provisioner.storage.kubernetes.io/cloning-protection", On: claimKind,
		Controller: "the CSI driver's provisioner", Program: "csi-provisioner",
		WaitsFor: "the claims that are being cloned from it to be provisioned",
		Frees:    "Let the new claims be provisioned, or delete them.",
		Forcing:  "The source can be destroyed before it is copied, and the clones then fail.",
		Find:     claimsFilledFrom,
	},
	{
		Name: "external-attacher/*", On: volumeKind,
		Controller: "the CSI driver's attacher", Program: "csi-attacher",
		WaitsFor: "the volume's VolumeAttachments to go",
		Frees:    "Stop the Pods that use the volume, and free its VolumeAttachments.",
		Forcing:  "The driver can no longer detach the disk, which stays attached to its node.",
		Find:     attachmentsOf,
	},
	{
		Name: "external-attacher/*", On: attachmentKind,
		Controller: "the CSI driver's attacher", Program: "csi-attacher",
		WaitsFor: "the disk to be detached from its node",
		Frees:    "Make sure that the CSI driver runs, and put right the error that it reports.",
		Forcing:  "Kubernetes takes the disk for detached while it may not be, so attaching it elsewhere can fail or corrupt it.",
	},
	{
		Name: "snapshot.storage.kubernetes.io/pvc-as-source-protection", On: claimKind,
		Controller: "the CSI snapshot controller", Program: "snapshot-controller",
		WaitsFor: "the snapshots that are being taken of it to be ready",
		Frees:    "Let the snapshots finish, or delete them.",
		Forcing:  "The volume can be destroyed before its snapshot is complete, which leaves no copy of the data.",
		Find:     unfinishedSnapshots,
	},
	{
		Name: "snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection", On: snapshotKind,
		Controller: "the CSI snapshot controller", Program: "snapshot-controller",
		WaitsFor: "the claims that are being restored from it to be provisioned",
		Frees:    "Let the new claims be provisioned, or delete them.",
		Forcing:  "A restore that is under way can fail.",
		Find:     claimsFilledFrom,
	},
	{
		Name: "snapshot.storage.kubernetes.io/volumesnapshot-bound-protection", On: snapshotKind,
		Controller: "the CSI snapshot controller", Program: "snapshot-controller",
		WaitsFor: "its VolumeSnapshotContent to go, if that has the deletion policy Delete",
		Frees:    "Free its VolumeSnapshotContent.",
		Forcing:  "The VolumeSnapshotContent and the stored snapshot may stay behind.",
		Find:     terminatingContent,
	},
	{
		Name: "snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection", On: snapshotContentKind,
		Controller: "the CSI driver's snapshotter", Program: "csi-snapshotter",
		WaitsFor: "its VolumeSnapshot to be deleted, and then the stored snapshot if the deletion policy is Delete",
		Frees:    "Delete its VolumeSnapshot, and make sure that the CSI driver runs.",
		Forcing:  "The stored snapshot stays behind, and a VolumeSnapshot that is bound to it can no longer be restored.",
		Find:     liveSnapshot,
	},
	{
		Name: "provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection", On: snapshotKind,
		Controller: "the CSI driver's provisioner", Program: "csi-provisioner",
		WaitsFor: "the claims that are being restored from it to be provisioned",
		Frees:    "Let the new claims be provisioned, or delete them.",
		Forcing:  "A restore that is under way can fail.",
		Find:     claimsFilledFrom,
	},
	{
		Name: "snapshot.storage.kubernetes.io/volumesnapshot-in-group-protection", On: snapshotKind,
		Controller: "the CSI snapshot controller", Program: "snapshot-controller",
		WaitsFor: "its VolumeGroupSnapshot to go",
		Frees:    "Delete its VolumeGroupSnapshot, which deletes all its members.",
		Forcing:  "The group lacks a member, so it can no longer be restored as a whole.",
		Find:     groupOfSnapshot,
	},
	{
		Name: "groupsnapshot.storage.kubernetes.io/volumegroupsnapshot-bound-protection", On: groupSnapshotKind,
		Controller: "the CSI snapshot controller", Program: "snapshot-controller",
		WaitsFor: "restores from its members to finish, and its VolumeGroupSnapshotContent to be deleted if the deletion policy is Delete",
		Frees:    "Let the restores finish, and free its VolumeGroupSnapshotContent.",
		Forcing:  "The VolumeGroupSnapshotContent and the stored snapshots may stay behind.",
	},
	{
		Name: "groupsnapshot.storage.kubernetes.io/volumegroupsnapshotcontent-bound-protection", On: groupContentKind,
		Controller: "the CSI driver's snapshotter", Program: "csi-snapshotter",
		WaitsFor: "its VolumeGroupSnapshot to be deleted, and then the stored snapshots if the deletion policy is Delete",
		Frees:    "Delete its VolumeGroupSnapshot, and make sure that the CSI driver runs.",
		Forcing:  "The stored snapshots stay behind.",
	},
}
