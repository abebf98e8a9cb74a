package main

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"weft.dev/weft"
)

// Config is the step's config.
type Config struct {
	TrustedNamespaces []string `json:"trustedNamespaces,omitempty" description:"Where workloads may use the host."`
}

// The structs below have only the fields that the policy reads.

type container struct {
	Name, Image     string
	SecurityContext struct{ Privileged bool }
}

type volume struct {
	Name     string
	HostPath *struct{}
}

func init() {
	weft.Register(weft.Plugin[Config]{
		Name:    "policy",
		Version: "1.0.0",
		Summary: "Refuses privileged containers and host paths, and warns of unpinned images",
		Visit:   visit,
	})
}

func visit(config Config, object *weft.Object) error {
	isTrusted := slices.Contains(config.TrustedNamespaces, object.Identity().Namespace)
	if err := checkContainers(object, isTrusted); err != nil || isTrusted {
		return err
	}
	for _, spec := range object.PodSpecs() {
		volumes, err := weft.Get[[]volume](object, spec+"/volumes")
		if err != nil {
			return err
		}
		for index, volume := range volumes {
			if volume.HostPath != nil {
				object.ReportError(fmt.Sprintf("%s/volumes/%d", spec, index), "volume "+volume.Name+" is a host path")
			}
		}
	}
	return nil
}

func checkContainers(object *weft.Object, isTrusted bool) error {
	pointers, err := object.Containers()
	for _, at := range pointers {
		it, err := weft.Get[container](object, at)
		if err != nil {
			return err
		}
		if it.SecurityContext.Privileged && !isTrusted {
			object.ReportError(at+"/securityContext/privileged", "container "+it.Name+" is privileged")
		}
		if !strings.Contains(path.Base(it.Image), ":") || strings.HasSuffix(it.Image, ":latest") {
			object.ReportWarning(at+"/image", "container "+it.Name+" does not pin its image")
		}
	}
	return err
}

func main() {}
