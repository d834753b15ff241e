// Package bench times berth through its public API. docs/performance.md describes the fleet and
// gives the figures.
package bench
