// Gives every object a label, unless it has that one.
package main

import "cmp"

// Config is the step's config. A key that is not here is an error.
type Config struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func main() {
	Run(func(config Config, list *ResourceList) error {
		key := cmp.Or(config.Key, "team")
		for _, object := range list.Items {
			if object.Get("metadata", "labels", key) == nil {
				object.Set(cmp.Or(config.Value, "platform"), "metadata", "labels", key)
			}
		}
		return nil
	})
}
