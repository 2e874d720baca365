package traffic

// Backlog is what has arrived on a stream, and is not yet a whole message.
type Backlog []byte

// Read adds data, and offers all that is unread to take, for as long as that uses any of it.
func (b *Backlog) Read(data []byte, take func(stream []byte) (used int)) {
	if len(*b) > 0 {
		*b = append(*b, data...)
		data = *b
	}
	for len(data) > 0 {
		used := take(data)
		if used == 0 {
			break
		}
		data = data[used:]
	}
	*b = append((*b)[:0], data...)
}
