package main

import (
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// No test can build the Dockerfile without a container engine, so this one reads it.
func TestDockerfileDescribesTheSameImage(t *testing.T) {
	buildStage, finalStage, _ := strings.Cut(readRepositoryFile("Dockerfile"), "FROM scratch\n")
	want := []string{
		"COPY --from=build " + certificatesPath + " " + path.Dir(certificatesPath) + "/",
		"COPY --from=build " + binaryPath + " " + binaryPath,
		"USER " + user,
		`ENTRYPOINT ["` + binaryPath + `"]`,
	}
	if diff := cmp.Diff(want, strings.Split(strings.TrimSpace(finalStage), "\n")); diff != "" {
		t.Errorf("final stage (-want +got):\n%s", diff)
	}

	goVersion := regexp.MustCompile(`(?m)^go (\S+)$`).FindStringSubmatch(readRepositoryFile("go.mod"))[1]
	for _, line := range []string{
		"FROM golang:" + goVersion + " AS build\n",
		"RUN CGO_ENABLED=0 go build " + strings.Join(buildFlags, " ") + " -o " + binaryPath + " .\n",
	} {
		if !strings.Contains(strings.ReplaceAll(buildStage, "'", ""), line) {
			t.Errorf("the build stage lacks %q", line)
		}
	}
}

func TestChartRunsTheImagesUserAndEntrypoint(t *testing.T) {
	pod := readRepositoryFile("helm/holdfast/templates/_pod.tpl")
	uid, gid, _ := strings.Cut(user, ":")
	for _, line := range []string{"runAsUser: " + uid + "\n", "runAsGroup: " + gid + "\n"} {
		if !strings.Contains(pod, line) {
			t.Errorf("the pod lacks %q", line)
		}
	}
	if strings.Contains(pod, "command:") {
		t.Error("the pod replaces the image's entrypoint")
	}
}
