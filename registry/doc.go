// Package registry keeps each tenant's registrations: the endpoints that want
// its events, and how they want them.
//
// Every call of a [Store] acts for one tenant and sees that tenant's records
// alone. Secrets and header values are sealed with [Keys] before they reach
// Redis, and bound to their tenant and id, so a record that is copied elsewhere
// does not open.
package registry
