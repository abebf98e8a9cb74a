apiVersion: v2
name: db
version: 1.0.0
description: A database that generates its password once, and then keeps it.
