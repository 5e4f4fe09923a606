/* The table that says which agent and skill drive each stage. */
#pragma once
#include "chain/bundle/catalog.h"

/* Applies the folder's table, if it has one, over the catalog's. A bad entry is a problem and changes nothing. */
void drivers_read(Catalog *catalog, const char *folder);
