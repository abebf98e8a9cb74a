// Reports privileged containers and host paths as errors, and unpinned images as warnings. It changes nothing.
package main

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Config is the step's config.
type Config struct {
	// The namespaces whose workloads may use the host.
	TrustedNamespaces []string `json:"trustedNamespaces"`
}

func main() {
	Run(func(config Config, list *ResourceList) error {
		for _, object := range list.Items {
			check(list, object, slices.Contains(config.TrustedNamespaces, object.Text("metadata", "namespace")))
		}
		return nil
	})
}

func check(list *ResourceList, object Object, isTrusted bool) {
	spec := object.PodSpec()
	for _, container := range append(spec.List("initContainers"), spec.List("containers")...) {
		name, image := container.Text("name"), container.Text("image")
		if container.Get("securityContext", "privileged") == true && !isTrusted {
			list.Report("error", object, fmt.Sprintf("container %s is privileged", name))
		}
		if !strings.Contains(path.Base(image), ":") || strings.HasSuffix(image, ":latest") {
			list.Report("warning", object, fmt.Sprintf("container %s does not pin its image", name))
		}
	}
	for _, volume := range spec.List("volumes") {
		if volume.Get("hostPath") != nil && !isTrusted {
			list.Report("error", object, fmt.Sprintf("volume %s is a host path", volume.Text("name")))
		}
	}
}
