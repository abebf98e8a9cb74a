package weft

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

type schema = map[string]any

// schemaOf gives the JSON Schema of what encoding/json decodes into a type. `outer` has the types that it is part of.
func schemaOf(t reflect.Type, outer []reflect.Type) schema {
	pointer := reflect.PointerTo(t)
	if slices.Contains(outer, t) || pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return schema{}
	}
	isBytes := t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
	if isBytes || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return schema{"type": "string"}
	}
	outer = append(slices.Clip(outer), t)
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.Number](), kind == reflect.Float32, kind == reflect.Float64:
		return schema{"type": "number"}
	case kind == reflect.String:
		return schema{"type": "string"}
	case kind == reflect.Bool:
		return schema{"type": "boolean"}
	case reflect.Zero(t).CanInt():
		return schema{"type": "integer"}
	case reflect.Zero(t).CanUint():
		return schema{"type": "integer", "minimum": 0}
	case kind == reflect.Pointer:
		return schemaOf(t.Elem(), outer)
	case kind == reflect.Slice, kind == reflect.Array:
		return schema{"type": "array", "items": schemaOf(t.Elem(), outer)}
	case kind == reflect.Map:
		return schema{"type": "object", "additionalProperties": schemaOf(t.Elem(), outer)}
	case kind == reflect.Struct:
		properties := schema{}
		required := addFields(properties, t, outer)
		return schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
	}
	return schema{}
}

// addFields returns the names of those that are required.
func addFields(properties schema, t reflect.Type, outer []reflect.Type) []string {
	required := []string{}
	for index := range t.NumField() {
		field := t.Field(index)
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if field.Anonymous && name == "" && inner.Kind() == reflect.Struct {
			required = append(required, addFields(properties, inner, outer)...)
			continue
		}
		if name == "-" || !field.IsExported() {
			continue
		}
		name = cmp.Or(name, field.Name)
		property := schemaOf(field.Type, outer)
		if description := field.Tag.Get("description"); description != "" {
			property["description"] = description
		}
		if choices := field.Tag.Get("enum"); choices != "" {
			property["enum"] = strings.Split(choices, ",")
		}
		properties[name] = property
		if !strings.Contains(options, "omit") {
			required = append(required, name)
		}
	}
	return required
}
