package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// OrphanScan is what one deployment last found in its clouds that no object looks after.
// It is beside that deployment's Lease, and has the Lease's name. A scan only reads.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=holdfast
// +kubebuilder:printcolumn:name=Finished,type=date,JSONPath=`.status.finishedAt`
// +kubebuilder:printcolumn:name=Summary,type=string,JSONPath=`.status.summary`
type OrphanScan struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   OrphanScanSpec   `json:"spec"`
	Status OrphanScanStatus `json:"status,omitempty"`
}

// OrphanScanSpec asks for a scan.
type OrphanScanSpec struct {
	// Request is any text. Each new value asks for another scan.
	// +kubebuilder:validation:MaxLength=63
	Request string `json:"request,omitempty"`
	// Secrets are further credentials, each as namespace/name, for where the objects' own have gone.
	// One that says who may use it has to allow the operator's namespace.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=317
	Secrets []string `json:"secrets,omitempty"`
}

// OrphanScanStatus is the last scan that finished.
type OrphanScanStatus struct {
	// Request is the spec's, as it was when that scan began.
	Request    string       `json:"request,omitempty"`
	StartedAt  *metav1.Time `json:"startedAt,omitempty"`
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	// Progress is set while a newer scan runs.
	Progress string `json:"progress,omitempty"`
	Summary  string `json:"summary,omitempty"`
	// Failed are the chains for which it could judge nothing, or ran out of time. The Gaps say why.
	Failed []string `json:"failed,omitempty"`
	// SucceededAt is when the last scan finished that failed for no chain.
	SucceededAt *metav1.Time `json:"succeededAt,omitempty"`

	// Places are where the scan looked.
	Places []ScanPlace `json:"places,omitempty"`
	// Gaps are what it could not scan.
	Gaps []ScanGap `json:"gaps,omitempty"`
	// Live counts the clusters that were found and that an object, here or elsewhere, looks after.
	Live     int               `json:"live,omitempty"`
	Clusters []OrphanedCluster `json:"clusters,omitempty"`
	// TakenOver names up to 1,000 Inventories whose things now have the owner mark of another management cluster.
	TakenOver []string `json:"takenOver,omitempty"`
	// Omitted counts the clusters that were cut to keep this object within the API server's limit.
	Omitted int `json:"omitted,omitempty"`
}

// ScanPlace is an AWS account with its regions, or an Azure subscription.
type ScanPlace struct {
	Chain   string   `json:"chain"`
	Account string   `json:"account"`
	Regions []string `json:"regions,omitempty"`
	// Secret gave access, as namespace/name. It is empty for the operator's own identity.
	Secret string `json:"secret,omitempty"`
}

// ScanGap is something that could not be scanned. An empty field stands for all.
type ScanGap struct {
	Chain   string `json:"chain,omitempty"`
	Account string `json:"account,omitempty"`
	Region  string `json:"region,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Message string `json:"message"`
}

// Attribution is how sure it is that a thing is this installation's.
//
// +kubebuilder:validation:Enum=Record;Installation;Name
type Attribution string

// The attributions, surest first.
const (
	// AttributionRecord rests on an Inventory or a TeardownRecord.
	AttributionRecord Attribution = "Record"
	// AttributionInstallation rests on a tag that names this installation or this management cluster.
	AttributionInstallation Attribution = "Installation"
	// AttributionName rests on a name, which anyone can reuse. Such a thing is never deleted.
	AttributionName Attribution = "Name"
)

// OrphanedCluster is what is left of one cluster, or of one bastion.
type OrphanedCluster struct {
	Chain   string `json:"chain"`
	Name    string `json:"name"`
	Account string `json:"account"`
	Region  string `json:"region,omitempty"`
	// Identifiers are those that the chain would have on record for it. Its Inventory's identity derives from them.
	Identifiers map[string]string `json:"identifiers,omitempty"`
	// Secret gave access, as namespace/name.
	Secret string `json:"secret,omitempty"`

	// Attribution is that of its surest thing, and Evidence says in a sentence what that rests on.
	Attribution Attribution `json:"attribution"`
	Evidence    string      `json:"evidence"`
	Inventory   string      `json:"inventory,omitempty"`
	// Object is the one that vanished, if a record or an owner mark names it.
	Object *hold.Ref `json:"object,omitempty"`
	// Obstacles are sentences on why none of it may be deleted now, such as running instances.
	Obstacles []string `json:"obstacles,omitempty"`

	Things []OrphanedThing `json:"things"`
	// Omitted counts the things that were cut from an over-long list.
	Omitted int `json:"omitted,omitempty"`
}

// OrphanedThing is one cloud resource. Its kind and name are those that the chain's plan gives it.
type OrphanedThing struct {
	hold.Ref    `json:",inline"`
	Attribution Attribution  `json:"attribution"`
	CreatedAt   *metav1.Time `json:"createdAt,omitempty"`
	SizeGiB     int64        `json:"sizeGiB,omitempty"`
	// PartOf is the id of the stack that deletes it, if it is listed only for what it costs.
	PartOf string `json:"partOf,omitempty"`
	// FirstSeen is the first of the Sightings: the scans in a row that found it without an owner.
	FirstSeen metav1.Time `json:"firstSeen"`
	Sightings int         `json:"sightings"`
	// Spared says why it may not be deleted now. Only a thing without it can be cleaned up.
	Spared string `json:"spared,omitempty"`
}

// OrphanScanList is a list of scans.
//
// +kubebuilder:object:root=true
type OrphanScanList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []OrphanScan `json:"items"`
}
