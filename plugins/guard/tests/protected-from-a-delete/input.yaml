# A delete leaves no objects.
