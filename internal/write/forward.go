package write

import "github.com/deltafs/deltafs/internal/definition"

// Definition is definition.Table.
type Definition = definition.Table

// Create is definition.Create.
var Create = definition.Create
