"""Tables, the journal and blobs."""
