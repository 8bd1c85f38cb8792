//! Scans that are assembled from a source of readouts.
