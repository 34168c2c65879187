package main

import (
	"encoding/json"
	"errors"
	"maps"
	"math/big"
	"reflect"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/slipway/client"
)

// The attributes are the fields of Go structs, the cluster file's among them, so the provider has
// each field that the file gains. This file converts between the two.

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// fieldsOf returns a struct's fields by their attributes' names: podRanges is pod_ranges.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		// An add-on's file is for the CLI. Terraform has file().
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "file" {
			name = strings.NewReplacer("MiB", "Mib", "GiB", "Gib").Replace(name)
			if name == "connection" {
				// Terraform keeps that name for itself.
				name = "connectionType"
			}
			fields[strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2"))] = field
		}
	}
	return fields
}

// isJSON reports whether a field can have any type. Its attribute is a string, which holds JSON.
func isJSON(t reflect.Type) bool {
	return t == reflect.TypeFor[client.Value]() || t == reflect.TypeFor[json.RawMessage]()
}

// decode fills a struct from an object. What is null or not known yet stays zero.
func decode[T any](value tftypes.Value) (T, error) {
	var target T
	return target, decodeInto(value, reflect.ValueOf(&target).Elem())
}

func decodeInto(value tftypes.Value, into reflect.Value) error {
	var (
		text   string
		number big.Float
		items  []tftypes.Value
		named  map[string]tftypes.Value
		errs   []error
	)
	switch kind := into.Kind(); {
	case value.IsNull() || !value.IsKnown():
	case isJSON(into.Type()):
		errs = append(errs, value.As(&text))
		data := []byte(text)
		if !json.Valid(data) {
			data, _ = json.Marshal(text)
		}
		errs = append(errs, json.Unmarshal(data, into.Addr().Interface()))
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decodeInto(value, into.Elem())
	case kind == reflect.String:
		errs = append(errs, value.As(&text))
		into.SetString(text)
	case kind == reflect.Int:
		errs = append(errs, value.As(&number))
		whole, _ := number.Int64()
		into.SetInt(whole)
	case kind == reflect.Slice:
		errs = append(errs, value.As(&items))
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			errs = append(errs, decodeInto(item, into.Index(i)))
		}
	case kind == reflect.Map:
		errs = append(errs, value.As(&named))
		into.Set(reflect.MakeMap(into.Type()))
		for key, item := range named {
			element := reflect.New(into.Type().Elem()).Elem()
			errs = append(errs, decodeInto(item, element))
			into.SetMapIndex(reflect.ValueOf(key), element)
		}
	case kind == reflect.Struct:
		errs = append(errs, value.As(&named))
		for name, field := range fieldsOf(into.Type()) {
			errs = append(errs, decodeInto(named[name], into.FieldByIndex(field.Index)))
		}
	default:
		return value.As(into.Addr().Interface())
	}
	return errors.Join(errs...)
}

// overlay returns an object with the attributes that are a struct's fields set to those.
func overlay[T any](object tftypes.Value, from T) tftypes.Value {
	shape, _ := object.Type().(tftypes.Object)
	var old map[string]tftypes.Value
	_ = object.As(&old)
	attributes := map[string]tftypes.Value{}
	for name, t := range shape.AttributeTypes {
		attributes[name] = tftypes.NewValue(t, nil)
	}
	maps.Copy(attributes, old)
	for name, field := range fieldsOf(reflect.TypeFor[T]()) {
		attributes[name] = encodeField(reflect.ValueOf(from), field, shape.AttributeTypes[name])
	}
	return tftypes.NewValue(shape, attributes)
}

// encodeField gives null for a field that a file would leave out.
func encodeField(parent reflect.Value, field reflect.StructField, t tftypes.Type) tftypes.Value {
	from := parent.FieldByIndex(field.Index)
	if from.IsZero() && optional(field) {
		return tftypes.NewValue(t, nil)
	}
	return encode(reflect.Indirect(from), t)
}

func optional(field reflect.StructField) bool {
	return strings.Contains(field.Tag.Get("json"), ",omit")
}

func encode(from reflect.Value, t tftypes.Type) tftypes.Value {
	if isJSON(from.Type()) {
		data, _ := json.Marshal(from.Interface())
		var text string
		if json.Unmarshal(data, &text) != nil || json.Valid([]byte(text)) {
			text = string(data)
		}
		return tftypes.NewValue(t, text)
	} else if from.Kind() == reflect.String {
		return tftypes.NewValue(t, from.String())
	}
	named := map[string]tftypes.Value{}
	switch shape := t.(type) {
	case tftypes.List:
		items := make([]tftypes.Value, from.Len())
		for i := range items {
			items[i] = encode(from.Index(i), shape.ElementType)
		}
		return tftypes.NewValue(t, items)
	case tftypes.Map:
		for key, item := range from.Seq2() {
			named[key.String()] = encode(item, shape.ElementType)
		}
	case tftypes.Object:
		for name, field := range fieldsOf(from.Type()) {
			named[name] = encodeField(from, field, shape.AttributeTypes[name])
		}
	default:
		return tftypes.NewValue(t, from.Interface())
	}
	return tftypes.NewValue(t, named)
}
