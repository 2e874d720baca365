package kubeclient

// Path returns the path of an object, or without a name that of its namespace's collection.
// It fails if the API does not serve the kind.
func (c *Client) Path(apiVersion, kind, namespace, name string) (string, error) {
	r, err := c.resource(apiVersion, kind)
	return r.path(namespace, name), err
}
