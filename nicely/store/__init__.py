"""The receipts as Git notes: reading, writing and exchanging them."""
