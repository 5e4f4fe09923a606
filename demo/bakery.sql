CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT NOT NULL, password TEXT NOT NULL);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers,
    item TEXT NOT NULL,
    quantity INTEGER NOT NULL,
    pickup_day TEXT NOT NULL
);

INSERT INTO customers VALUES
    (1, 'first@example.com', hex(randomblob(16))),
    (2, 'second@example.com', hex(randomblob(16)));
INSERT INTO orders VALUES
    (1, 1, 'Sourdough loaf', 2, 'Saturday'),
    (2, 1, 'Croissant', 6, 'Sunday'),
    (3, 2, 'Sourdough loaf', 1, 'Sunday'),
    (4, 2, 'Croissant', 4, 'Sunday'),
    (5, 2, 'Rye loaf', 1, 'Friday');
