// Package jobhook holds the values that the rest of the module passes around:
// a [JobEvent], the [Tenant] that it belongs to, and the [RetryPolicy] that
// says how long its deliveries are tried. Each one validates itself and does
// no I/O.
//
// To publish events, see package tasks. To receive them, see package signing.
package jobhook
