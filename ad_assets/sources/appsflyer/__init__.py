"""AppsFlyer Cost ETL, from the folder or bucket that AppsFlyer delivers to."""
