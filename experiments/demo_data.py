def activity_demo_data():
    pass
