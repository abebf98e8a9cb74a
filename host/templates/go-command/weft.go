// The helper of a Go plugin that is a KRM function: it reads a ResourceList on standard input, and prints it changed.
// Weft turns the difference into edits, within the step's grants. What the plugin itself prints goes to the log.

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// Object is a Kubernetes object, or any map within one. Its numbers are json.Number, and so keep every digit.
type Object map[string]any

// ResourceList holds the selected objects. Append to Items to add one, which needs `allow: {add: true}`.
type ResourceList struct {
	APIVersion     string          `json:"apiVersion"`
	Kind           string          `json:"kind"`
	Items          []Object        `json:"items"`
	FunctionConfig json.RawMessage `json:"functionConfig,omitempty"`
	Results        []Object        `json:"results,omitempty"`
}

// Get returns the value under a path of keys, or nil.
func (o Object) Get(path ...string) any {
	var value any = map[string]any(o)
	for _, key := range path {
		value = asObject(value)[key]
	}
	return value
}

// Text returns the string under a path of keys, or "".
func (o Object) Text(path ...string) string {
	text, _ := o.Get(path...).(string)
	return text
}

// List returns the maps in the list under a path of keys. Changing one changes the object.
func (o Object) List(path ...string) []Object {
	items, _ := o.Get(path...).([]any)
	objects := make([]Object, len(items))
	for index, item := range items {
		objects[index] = asObject(item)
	}
	return objects
}

// Set puts a value under a path of keys, creating its parents.
func (o Object) Set(value any, path ...string) {
	for _, key := range path[:len(path)-1] {
		if asObject(o[key]) == nil {
			o[key] = map[string]any{}
		}
		o = asObject(o[key])
	}
	o[path[len(path)-1]] = value
}

// PodSpec returns the object's first pod spec, or nil. That is a `spec` or a `podSpec` that has `containers`.
func (o Object) PodSpec() Object {
	keys := make([]string, 0, len(o))
	for key := range o {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		if inner := asObject(o[key]); (key == "spec" || key == "podSpec") && len(inner.List("containers")) > 0 {
			return inner
		}
		for _, inner := range append(o.List(key), asObject(o[key])) {
			if spec := inner.PodSpec(); spec != nil && key != "status" {
				return spec
			}
		}
	}
	return nil
}

// Report adds a finding about an object. Its severity is "info", "warning" or "error", which stops the run.
func (l *ResourceList) Report(severity string, about Object, message string) {
	reference := Object{"apiVersion": about["apiVersion"], "kind": about["kind"]}
	reference["name"], reference["namespace"] = about.Text("metadata", "name"), about.Text("metadata", "namespace")
	l.Results = append(l.Results, Object{"severity": severity, "message": message, "resourceRef": reference})
}

// Run is all of a plugin's main.
func Run[Config any](work func(Config, *ResourceList) error) {
	if err := run(work); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run[Config any](work func(Config, *ResourceList) error) error {
	output := os.Stdout
	os.Stdout = os.Stderr
	var list ResourceList
	input := json.NewDecoder(os.Stdin)
	input.UseNumber()
	if err := input.Decode(&list); err != nil {
		return err
	}
	var config Config
	settings := json.NewDecoder(bytes.NewReader(list.FunctionConfig))
	settings.DisallowUnknownFields()
	if err := settings.Decode(&config); err != nil {
		return fmt.Errorf("bad config: %w", err)
	}
	if err := work(config, &list); err != nil {
		return err
	}
	return json.NewEncoder(output).Encode(list)
}

func asObject(value any) Object {
	if object, ok := value.(Object); ok {
		return object
	}
	object, _ := value.(map[string]any)
	return object
}
