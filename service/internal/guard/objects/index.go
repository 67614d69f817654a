package objects

// index is a map of maps that keeps no empty inner map.
type index[Outer, Inner comparable, Value any] map[Outer]map[Inner]Value

func (i index[Outer, Inner, Value]) put(outer Outer, inner Inner, value Value) {
	if i[outer] == nil {
		i[outer] = map[Inner]Value{}
	}
	i[outer][inner] = value
}

func (i index[Outer, Inner, Value]) remove(outer Outer, inner Inner) {
	if delete(i[outer], inner); len(i[outer]) == 0 {
		delete(i, outer)
	}
}
