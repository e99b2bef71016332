// Package rows defines what is measured, against what, and the target for each.
package rows
