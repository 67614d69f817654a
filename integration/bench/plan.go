package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/integration/fixture/guard"
	"github.com/holdfast-operator/holdfast/integration/harness"
)

const (
	plannedKinds     = 300
	plannedNamespace = "large"
	// A family is one custom resource and the ConfigMaps that it owns.
	familySize = 5
)

// plan times plan on a namespace at two sizes, in turns with kubectl's two quickest ways to list the same objects.
func (b *bench) plan(ctx context.Context) (err error) {
	cluster, err := harness.StartCluster(harness.ClusterOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	holdfast, missingBinary := harness.Binary()
	kubectl, missingKubectl := harness.Program("kubectl")
	resources, custom, err := addKinds(ctx, cluster)
	if err := errors.Join(err, missingBinary, missingKubectl, cluster.EnsureNamespace(ctx, plannedNamespace)); err != nil {
		return err
	}

	var plans [2]cost
	for i, size := range []int{b.planned, 10 * b.planned} {
		if err := inParallel(upTo(i*b.planned/familySize, size/familySize), func(n int) error { return addFamily(ctx, cluster, n, n%custom) }); err != nil {
			return err
		}
		get := []string{kubectl, "get", strings.Join(resources, ","), "-n", plannedNamespace}
		commands := [][]string{{holdfast, "plan", "namespace/" + plannedNamespace}, get, slices.Concat(get, []string{"-o", "name"})}
		costs := make([][]cost, len(commands))
		for range 1 + b.rounds { // the first fills the API server's caches and kubectl's
			for c, command := range commands {
				spent, output, err := measureCommand(ctx, cluster, command)
				if complete := strings.Contains(output, fmt.Sprint(size+1, " objects to delete. Nothing")) || strings.Count(output, "/object-") == size; err != nil || !complete {
					return errors.Join(err, fmt.Errorf("%s did not find %d objects:\n%.2000s", command[:2], size, output))
				}
				costs[c] = append(costs[c], spent)
			}
		}
		plans[i] = medianCost(costs[0][1:])
		table, names := medianCost(costs[1][1:]), medianCost(costs[2][1:])
		b.note(fmt.Sprintf("plan, %d objects, %d kinds", size, len(resources)), "%s; kubectl get %s, with -o name %s", plans[i], table, names)
		if i == 0 {
			b.atMost("  plan's time over kubectl's", plans[i].Seconds()/min(table.Seconds(), names.Seconds()), 0.5)
		}
	}
	b.atMost("  time for 10 times the objects", plans[1].Seconds()/plans[0].Seconds(), 12)
	b.atMost("  memory for 10 times the objects", plans[1].peakMiB/plans[0].peakMiB, 12)
	return nil
}

// addKinds brings the namespaced kinds that can be listed to plannedKinds. plan leaves out events, and so does this.
func addKinds(ctx context.Context, cluster *harness.Cluster) (resources []string, added int, err error) {
	list := func() error {
		output, err := cluster.Run(ctx, "kubectl", "api-resources", "--namespaced", "--verbs=list,delete", "-o", "name")
		resources = slices.DeleteFunc(strings.Fields(output.Stdout), func(name string) bool { return strings.HasPrefix(name, "events") })
		if err == nil && added > 0 && len(resources) != plannedKinds {
			return fmt.Errorf("%d kinds are served", len(resources))
		}
		return err
	}
	if err := list(); err != nil {
		return nil, 0, err
	}
	added = plannedKinds - len(resources)
	err = inParallel(upTo(0, added), func(n int) error {
		return cluster.Client.Create(ctx, guard.CRD(groupOf(n), fmt.Sprint("Kind", n), fmt.Sprint("kind", n, "s"), apiextensionsv1.NamespaceScoped))
	})
	if err == nil {
		err = harness.Eventually(ctx, list)
	}
	return resources, added, err
}

func groupOf(kind int) string { return fmt.Sprintf("group%d.holdfast.dev", kind/10) }

func addFamily(ctx context.Context, cluster *harness.Cluster, n, kind int) error {
	owner := guard.Object(fmt.Sprint("Kind", kind), plannedNamespace, fmt.Sprint("object-", n))
	owner.SetAPIVersion(groupOf(kind) + "/v1")
	err := cluster.Client.Create(ctx, owner)
	for i := 1; i < familySize && err == nil; i++ {
		err = cluster.Client.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: plannedNamespace, Name: fmt.Sprint("object-", n, "-", i), OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}},
			Data:       map[string]string{"setting": "value"},
		})
	}
	return err
}

type cost struct {
	time.Duration
	peakMiB float64
}

func (c cost) String() string { return fmt.Sprintf("%.2f s and %.0f MiB", c.Seconds(), c.peakMiB) }

func medianCost(costs []cost) cost {
	return slices.SortedFunc(slices.Values(costs), func(a, b cost) int { return int(a.Duration - b.Duration) })[len(costs)/2]
}

// measureCommand samples the peak while the command runs. The figure that the kernel reports at its end would include this process's memory.
func measureCommand(ctx context.Context, cluster *harness.Cluster, command []string) (spent cost, output string, err error) {
	var printed bytes.Buffer
	cmd, began := cluster.Command(ctx, command[0], command[1:]...), time.Now()
	cmd.Stdout = &printed
	if err := cmd.Start(); err != nil {
		return cost{}, "", err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for samples := time.Tick(20 * time.Millisecond); ; {
		select {
		case err := <-ended:
			return cost{time.Since(began), spent.peakMiB}, strings.Join(strings.Fields(printed.String()), " "), err
		case <-samples:
			peak, _ := peakMiB(cmd.Process.Pid) // it may just have ended
			spent.peakMiB = max(spent.peakMiB, peak)
		}
	}
}
