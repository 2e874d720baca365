package kubeapi

import (
	"encoding/binary"
	"fmt"
	"mime"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// This file encodes lists and watches of built-in kinds for clients that prefer protobuf, as proxies do.

// message is what the types of k8s.io/api have in common.
type message interface{ Marshal() ([]byte, error) }

// mustProtobuf encodes a value whose encoding cannot fail. It is nil for an unstructured object.
func mustProtobuf(v any) []byte {
	m, ok := v.(message)
	if !ok {
		return nil
	}
	data, err := m.Marshal()
	if err != nil {
		panic(fmt.Sprintf("kubeapi: encode %T: %v", v, err))
	}
	return data
}

// prefersProtobuf reports whether the first choice in an Accept header is whole objects as protobuf.
func prefersProtobuf(accept string) bool {
	first, _, _ := strings.Cut(accept, ",")
	media, params, err := mime.ParseMediaType(first)
	return err == nil && media == runtime.ContentTypeProtobuf && params["as"] == ""
}

// protobufOf encodes an object that the server itself has made as JSON.
func (k *kind) protobufOf(object []byte) []byte {
	obj, err := k.decode(object, false)
	if err != nil {
		panic(fmt.Sprintf("kubeapi: stored object is no %s: %v", k.Kind, err))
	}
	return mustProtobuf(obj)
}

// protobufAs is as, for protobuf.
func (r *record) protobufAs(k *kind) []byte {
	if k.Version == r.kind.Version {
		return r.protobuf
	}
	return k.protobufOf(r.as(k))
}

// envelope names the type of a message.
func envelope(apiVersion, kindName string, raw []byte) []byte {
	const magic = "k8s\x00"
	return append([]byte(magic), mustProtobuf(&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: apiVersion, Kind: kindName}, Raw: raw})...)
}

// protobufList relies on every list having its metadata in field 1 and its items in field 2.
func (k *kind) protobufList(meta metav1.ListMeta, records []*record) []byte {
	const lengthDelimited = 2
	var list []byte
	add := func(field byte, value []byte) {
		list = append(binary.AppendUvarint(append(list, field<<3|lengthDelimited), uint64(len(value))), value...)
	}
	add(1, mustProtobuf(&meta))
	for _, r := range records {
		add(2, r.protobufAs(k))
	}
	return envelope(k.apiVersion(), k.Kind+"List", list)
}

func eventFrame(eventType watch.EventType, enveloped []byte) []byte {
	event := mustProtobuf(&metav1.WatchEvent{Type: string(eventType), Object: runtime.RawExtension{Raw: enveloped}})
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(event)), uint32(len(event))), event...)
}
