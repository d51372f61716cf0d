"""All that is known of what earlier releases stored. The rest of the package sees only today's records.

Format 1 is release 0.1.0's, and format 2 is release 0.2.0's. Both made keys from the settings that differed from their
defaults, and format 1 did not record what each agent was given.
"""
