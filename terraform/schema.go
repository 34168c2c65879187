package main

import (
	"reflect"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	sources "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// attributesOf returns a resource's attributes for a struct's fields. Computed ones are outputs.
func attributesOf(t reflect.Type, computed bool) map[string]schema.Attribute {
	attributes := map[string]schema.Attribute{}
	for name, field := range fieldsOf(t) {
		may, must, doc := !computed && optional(field), !computed && !optional(field), field.Tag.Get("doc")
		t := field.Type
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		switch kind := t.Kind(); {
		case isJSON(t) || kind == reflect.String:
			attributes[name] = schema.StringAttribute{Optional: may, Required: must, Computed: computed, Description: doc}
		case kind == reflect.Int:
			attributes[name] = schema.Int64Attribute{Optional: may, Required: must, Computed: computed, Description: doc}
		case kind == reflect.Bool:
			attributes[name] = schema.BoolAttribute{Optional: may, Required: must, Computed: computed, Description: doc}
		case kind == reflect.Map:
			attributes[name] = schema.MapAttribute{ElementType: types.StringType, Optional: may, Required: must, Description: doc}
		case kind == reflect.Struct:
			attributes[name] = schema.SingleNestedAttribute{
				Attributes: attributesOf(t, false), Optional: may, Required: must, Description: doc,
			}
		case t.Elem().Kind() == reflect.Struct:
			item := schema.NestedAttributeObject{Attributes: attributesOf(t.Elem(), false)}
			attributes[name] = schema.ListNestedAttribute{NestedObject: item, Optional: may, Required: must, Description: doc}
		default:
			item := map[reflect.Kind]attr.Type{reflect.String: types.StringType, reflect.Int: types.Int64Type}[t.Elem().Kind()]
			attributes[name] = schema.ListAttribute{ElementType: item, Optional: may, Required: must, Description: doc}
		}
	}
	return attributes
}

// sourceSchema returns that of a data source, whose fields are all text, numbers or labels.
func sourceSchema[In, Out any](description string) sources.Schema {
	attributes := map[string]sources.Attribute{}
	for name, field := range fieldsOf(reflect.TypeFor[In]()) {
		attributes[name] = sources.StringAttribute{Optional: optional(field), Required: !optional(field), Description: field.Tag.Get("doc")}
		if field.Type.Kind() == reflect.Map {
			attributes[name] = sources.MapAttribute{ElementType: types.StringType, Optional: true, Description: field.Tag.Get("doc")}
		}
	}
	for name, field := range fieldsOf(reflect.TypeFor[Out]()) {
		attributes[name] = sources.StringAttribute{
			Computed: true, Sensitive: field.Tag.Get("sensitive") != "", Description: field.Tag.Get("doc"),
		}
		if field.Type.Kind() == reflect.Int {
			attributes[name] = sources.Int64Attribute{Computed: true, Description: field.Tag.Get("doc")}
		}
	}
	return sources.Schema{Description: description, Attributes: attributes}
}
