//! Threadwright's coding plugin: jobs, reports and shipping.
