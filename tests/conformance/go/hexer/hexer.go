// Package hexer stands for a library.
package hexer

import "fmt"

// ToHex gives two digits for each byte.
func ToHex(text string) string { return fmt.Sprintf("%x", text) }
