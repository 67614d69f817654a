package explain

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// sharedLists sends each list request once. The explanations of one look search the
// same namespaces, which takes a request for every kind.
type sharedLists struct {
	client.Reader
	// answers has a func() (client.ObjectList, error) for each request.
	answers sync.Map
}

func (s *sharedLists) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	asked := (&client.ListOptions{}).ApplyOptions(options)
	request := fmt.Sprintf("%T %s %q %s", list, list.GetObjectKind().GroupVersionKind(), asked.Namespace, asked.AsListOptions())
	fresh := list.DeepCopyObject().(client.ObjectList)
	ask, _ := s.answers.LoadOrStore(request, sync.OnceValues(func() (client.ObjectList, error) {
		return fresh, s.Reader.List(ctx, fresh, options...)
	}))
	answer, err := ask.(func() (client.ObjectList, error))()
	if err == nil {
		reflect.ValueOf(list).Elem().Set(reflect.ValueOf(answer.DeepCopyObject()).Elem())
	}
	return err
}
