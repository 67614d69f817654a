package census

import (
	"context"
	"time"

	"github.com/giantswarm/microerror"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/schedule"
	"github.com/holdfast-operator/holdfast/pkg/internal/checksum"
	"github.com/holdfast-operator/holdfast/pkg/internal/orphans"
	"github.com/holdfast-operator/holdfast/pkg/project"
)

// announce stores an event for each Orphaned Inventory, also for those that it finds at its start. The event's name
// follows from the object's UID, so deployments and restarts repeat none while the API server still has it.
func (c *Census) announce(ctx context.Context, all *caches) {
	due := make(chan struct{}, 1)
	again := func() {
		select {
		case due <- struct{}{}:
		default:
		}
	}
	noteOrphaned := func(obj any) {
		if inv, ok := obj.(*v1alpha1.Inventory); ok && inv.Spec.State == v1alpha1.InventoryOrphaned {
			again()
		}
	}
	// It fails only once the informer has stopped.
	_, _ = all.inventories.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: noteOrphaned, UpdateFunc: func(_, obj any) { noteOrphaned(obj) }})

	announced := sets.New[string]()
	for {
		select {
		case <-ctx.Done():
			return
		case <-due:
		}
		// News of a move may still correct the Inventory.
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(c.Timing.PollInterval, 5*time.Second)):
		}
		var err error
		if announced, err = c.announceNew(ctx, all, announced); err != nil && ctx.Err() == nil {
			c.Logger.Log("level", "warning", "message", "storing the event of a vanished object failed: "+err.Error())
			time.AfterFunc(30*c.Timing.PollInterval, again)
		}
	}
}

// announceNew returns the names of the events that need not be stored again.
func (c *Census) announceNew(ctx context.Context, all *caches, earlier sets.Set[string]) (announced sets.Set[string], failure error) {
	announced = sets.New[string]()
	for _, entry := range c.list(all) {
		stored, _, _ := all.inventories.GetStore().GetByKey(entry.Source.Name)
		inv, exists := stored.(*v1alpha1.Inventory)
		if entry.Cause != orphans.Vanished || entry.Doubt != "" || !exists {
			continue
		}
		event := eventOf(entry, inv)
		if !earlier.Has(event.Name) {
			if err := c.store(ctx, event); err != nil {
				failure = err
				continue
			}
		}
		announced.Insert(event.Name)
	}
	return announced, failure
}

func (c *Census) store(ctx context.Context, event *corev1.Event) error {
	ctx, cancel := context.WithTimeout(ctx, schedule.RequestTimeout)
	defer cancel()
	_, err := c.Events.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
	return microerror.Mask(client.IgnoreAlreadyExists(err))
}

// eventOf is about the Inventory, since the object's namespace may have gone too.
func eventOf(entry orphans.Entry, inv *v1alpha1.Inventory) *corev1.Event {
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: inv.Name + "." + checksum.Hash(string(entry.ObjectUID))},
		InvolvedObject: corev1.ObjectReference{APIVersion: entry.Source.APIVersion, Kind: entry.Source.Kind, Name: inv.Name, UID: inv.UID},
		Type:           corev1.EventTypeWarning,
		Reason:         "Orphaned",
		Message:        entry.Object.String() + " vanished without a teardown, and nothing looks after " + entry.Identity,
		Source:         corev1.EventSource{Component: project.Name},
		FirstTimestamp: *entry.Since,
		LastTimestamp:  *entry.Since,
		Count:          1,
	}
}
