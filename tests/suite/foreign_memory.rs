//! Arrays whose host memory belongs to another owner.
