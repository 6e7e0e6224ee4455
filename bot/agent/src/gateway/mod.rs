//! The gateway through which an agent in a sandbox reaches its model without the key.
