// Package multimap finds values by a key that several may share.
package multimap

// Map holds a set of values for each key that has any.
type Map[K, V comparable] map[K]map[V]bool

// Add puts the value among the key's.
func (m Map[K, V]) Add(key K, value V) {
	if m[key] == nil {
		m[key] = map[V]bool{}
	}
	m[key][value] = true
}

// Remove undoes Add.
func (m Map[K, V]) Remove(key K, value V) {
	delete(m[key], value)
	if len(m[key]) == 0 {
		delete(m, key)
	}
}

// Set adds or removes the value.
func (m Map[K, V]) Set(key K, value V, present bool) {
	if present {
		m.Add(key, value)
	} else {
		m.Remove(key, value)
	}
}
