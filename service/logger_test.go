package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// One test, because controller-runtime takes a logger only once in a process.
func TestEveryLineNamesItsCallSite(t *testing.T) {
	var out bytes.Buffer
	logger, err := newLogger(&out, "debug")
	if err != nil {
		t.Fatal(err)
	}
	ctx, failure := t.Context(), errors.New("failure")
	library := log.Log.WithName("outer").WithName("inner").WithValues("key", "value")

	type line struct{ Caller, Level, Message, Name, Key string }
	for name, tc := range map[string]struct {
		write func()
		want  line
	}{
		"Debug":         {func() { logger.Debug(ctx, "a") }, line{Level: "debug", Message: "a"}},
		"Debugf":        {func() { logger.Debugf(ctx, "%s", "a") }, line{Level: "debug", Message: "a"}},
		"Error":         {func() { logger.Error(ctx, failure, "a") }, line{Level: "error", Message: "a"}},
		"Errorf":        {func() { logger.Errorf(ctx, failure, "%s", "a") }, line{Level: "error", Message: "a"}},
		"Log":           {func() { logger.Log("level", "info", "message", "a") }, line{Level: "info", Message: "a"}},
		"LogCtx":        {func() { logger.LogCtx(ctx, "level", "info", "message", "a") }, line{Level: "info", Message: "a"}},
		"library info":  {func() { library.Info("a") }, line{Level: "debug", Message: "a", Name: "outer.inner", Key: "value"}},
		"library error": {func() { library.Error(failure, "100%") }, line{Level: "error", Message: "100%", Name: "outer.inner", Key: "value"}},
		"klog":          {func() { klog.ErrorS(failure, "a", "key", "value") }, line{Level: "error", Message: "a", Key: "value"}},
	} {
		out.Reset()
		tc.write()
		start := reflect.ValueOf(tc.write).Pointer()
		_, number := runtime.FuncForPC(start).FileLine(start)
		tc.want.Caller = fmt.Sprintf("github.com/holdfast-operator/holdfast/service/logger_test.go:%d", number)

		var got line
		if err := json.Unmarshal(out.Bytes(), &got); err != nil {
			t.Fatalf("%s wrote %q: %v", name, &out, err)
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}

	out.Reset()
	if klog.ErrorS(fmt.Errorf("renewing: %w", context.Canceled), "a"); out.Len() > 0 {
		t.Errorf("a request that a stop cut short was logged: %s", &out)
	}
}
