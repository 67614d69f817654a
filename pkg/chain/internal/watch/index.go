package watch

import (
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
)

const (
	keyIndex = "key"
	// Keys share the index's sets, each of which is larger than an Entry.
	buckets = 2048
)

var bucketSeed = maphash.MakeSeed()

func bucketOf(key string) string {
	return strconv.FormatUint(maphash.String(bucketSeed, key)%buckets, 36)
}

func bucketsOf(item any) (found []string, _ error) {
	for _, key := range item.(*Entry).Keys {
		found = append(found, bucketOf(key))
	}
	return found, nil
}

// ByKey returns the entries that have a key.
func (w *Watch) ByKey(key string) (found []*Entry) {
	for _, informer := range w.informers {
		items, _ := informer.GetIndexer().ByIndex(keyIndex, bucketOf(key)) // fails only without that index
		for _, item := range items {
			if e := item.(*Entry); slices.Contains(e.Keys, key) {
				found = append(found, e)
			}
		}
	}
	return found
}

// Keys returns those of all entries.
func (w *Watch) Keys() []string {
	keys := map[string]bool{}
	for _, informer := range w.informers {
		for _, item := range informer.GetStore().List() {
			for _, key := range item.(*Entry).Keys {
				keys[key] = true
			}
		}
	}
	return slices.Collect(maps.Keys(keys))
}
